package upstream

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
)

var (
	camelHump = regexp.MustCompile(`([\p{Ll}\pN])(\p{Lu})`)
	wordBreak = regexp.MustCompile(`[^\pL\pN*]+`)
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

// spelling is a name or a pattern in the two forms in which a denial compares them.
type spelling struct {
	lower string
	// snake is the same for deleteIssue, delete-issue and "Delete Issue".
	snake string
	words []string
}

func spellingOf(name string) spelling {
	bare := strings.TrimFunc(name, func(r rune) bool { return r != '*' && r != '_' && !unicode.In(r, unicode.Letter, unicode.Number) })
	snake := strings.ToLower(wordBreak.ReplaceAllString(camelHump.ReplaceAllString(bare, "${1}_${2}"), "_"))
	words := strings.FieldsFunc(snake, func(r rune) bool { return r == '_' || r == '*' })
	return spelling{lower: strings.ToLower(name), snake: snake, words: slices.Clone(words[:min(len(words), maxTypoWords)])}
}

// matches reports whether a pattern fits a name, whatever their letter case and their way of joining words.
func (pattern spelling) matches(name spelling) bool {
	return matches(pattern.lower, name.lower) || matches(pattern.snake, name.snake)
}

// nearlyMatches reports whether a pattern would fit a name but for one typo.
func (pattern spelling) nearlyMatches(name spelling) bool {
	for _, typed := range pattern.words {
		for _, meant := range name.words {
			if isTypo(typed, meant) && matches(strings.Replace(pattern.snake, typed, meant, 1), name.snake) {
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
