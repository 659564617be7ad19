package mcpclient

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// minTypoLength keeps short words such as "get" and "set" from being taken for each other.
	minTypoLength = 4
	// maxTypoWords bounds how many words of a name are compared in search of a typo.
	maxTypoWords = 8
	// maxCorrections bounds how many of them are tried in the pattern.
	maxCorrections = 4
)

var (
	camelHump = regexp.MustCompile(`([\p{Ll}\pN])(\p{Lu})`)
	// capitalsHump is the start of a word that follows one in capitals.
	capitalsHump = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll})`)
	wordBreak    = regexp.MustCompile(`[^\pL\pN*]+`)
)

// matches has no special character but *, since a tool's name may hold any other.
func matches(pattern, name string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return head == name
	}
	name, found := strings.CutPrefix(name, head)
	for found {
		if head, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, head)
		}
		_, name, found = strings.Cut(name, head)
	}
	return false
}

// spelling is a name or a pattern in the forms in which a denial compares them.
type spelling struct {
	lower string
	// snake is the same for deleteIssue, delete-issue and "Delete Issue".
	snake string
	// parted also parts DELETEUser. It cannot replace snake, since it cuts listURLs in the wrong place.
	parted string
	// joined has nothing between its words.
	joined string
	words  []string
}

func spellingOf(name string) spelling {
	bare := strings.TrimFunc(name, func(r rune) bool { return r != '*' && r != '_' && !unicode.In(r, unicode.Letter, unicode.Number) })
	snake := snakeCase(bare)
	words := strings.FieldsFunc(snake, func(r rune) bool { return r == '_' || r == '*' })
	return spelling{
		lower: strings.ToLower(name), snake: snake, parted: snakeCase(capitalsHump.ReplaceAllString(bare, "${1}_${2}")),
		joined: strings.ReplaceAll(snake, "_", ""), words: slices.Clone(words[:min(len(words), maxTypoWords)]),
	}
}

func snakeCase(name string) string {
	return strings.ToLower(wordBreak.ReplaceAllString(camelHump.ReplaceAllString(name, "${1}_${2}"), "_"))
}

// matches reports whether a pattern fits a name, whatever their letter case and their way of joining words.
func (pattern spelling) matches(name spelling) bool {
	return matches(pattern.lower, name.lower) || matches(pattern.snake, name.snake) || matches(pattern.parted, name.parted) ||
		pattern.matchesJoined(name)
}

// matchesJoined is for a pattern whose words are run together. It must begin where a word
// does, or *edit* would fit get_updated_items.
func (pattern spelling) matchesJoined(name spelling) bool {
	if !matches(pattern.snake, name.joined) {
		return false
	}
	fromWord, rest := strings.TrimLeft(pattern.snake, "*"), name.joined
	for _, word := range name.words {
		if matches(fromWord, rest) {
			return true
		}
		rest = strings.TrimPrefix(rest, word)
	}
	return false
}

// nearlyMatches reports whether a pattern would fit a name but for one typo.
// A name that offers too many corrections to try is taken to fit.
func (pattern spelling) nearlyMatches(name spelling) bool {
	corrections := 0
	for _, typed := range pattern.words {
		for _, meant := range name.words {
			if typed == meant || !isTypo(typed, meant) {
				continue
			}
			if corrections++; corrections > maxCorrections || matches(strings.Replace(pattern.snake, typed, meant, 1), name.snake) {
				return true
			}
		}
	}
	return false
}

// isTypo reports whether two words differ by one letter that was added, left out, changed or swapped with the next.
func isTypo(typed, meant string) bool {
	if max(len(typed), len(meant)) < minTypoLength {
		return false
	}
	for typed != "" && meant != "" && typed[0] == meant[0] {
		typed, meant = typed[1:], meant[1:]
	}
	for typed != "" && meant != "" && typed[len(typed)-1] == meant[len(meant)-1] {
		typed, meant = typed[:len(typed)-1], meant[:len(meant)-1]
	}
	swapped := len(typed) == 2 && len(meant) == 2 && typed[0] == meant[1] && typed[1] == meant[0]
	return swapped || utf8.RuneCountInString(typed) <= 1 && utf8.RuneCountInString(meant) <= 1
}
