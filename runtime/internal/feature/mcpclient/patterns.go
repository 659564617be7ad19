package mcpclient

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// minTypoLength keeps short words such as "get" and "set" from counting as typos of each other.
	minTypoLength = 4
	// maxTypoWords limits how many words of a name are searched for a typo.
	maxTypoWords = 8
	// maxCorrections limits how many corrections of a pattern are tried against one name.
	maxCorrections = 4
)

var (
	camelBoundary = regexp.MustCompile(`([\p{Ll}\pN])(\p{Lu})`)
	// acronymBoundary matches the start of a word that follows an all-capitals word.
	acronymBoundary = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll})`)
	wordBreak       = regexp.MustCompile(`[^\pL\pN*]+`)
)

// matchGlob matches name against pattern. Only * is special, because tool names may have any other character.
func matchGlob(pattern, name string) bool {
	head, pattern, hasWildcard := strings.Cut(pattern, "*")
	if !hasWildcard {
		return head == name
	}
	name, found := strings.CutPrefix(name, head)
	for found {
		if head, pattern, hasWildcard = strings.Cut(pattern, "*"); !hasWildcard {
			return strings.HasSuffix(name, head)
		}
		_, name, found = strings.Cut(name, head)
	}
	return false
}

// nameForms holds the normalized forms of a name or a pattern that denials compare.
type nameForms struct {
	lower string
	// snake is the same for deleteIssue, delete-issue and "Delete Issue".
	snake string
	// acronymSnake also splits DELETEUser. It cannot replace snake, because it splits listURLs wrongly.
	acronymSnake string
	// joined is snake without underscores.
	joined string
	words  []string
}

func newNameForms(name string) nameForms {
	trimmed := strings.TrimFunc(name, func(r rune) bool { return r != '*' && r != '_' && !unicode.In(r, unicode.Letter, unicode.Number) })
	snake := snakeCase(trimmed)
	words := strings.FieldsFunc(snake, func(r rune) bool { return r == '_' || r == '*' })
	return nameForms{
		lower: strings.ToLower(name), snake: snake, acronymSnake: snakeCase(acronymBoundary.ReplaceAllString(trimmed, "${1}_${2}")),
		joined: strings.ReplaceAll(snake, "_", ""), words: slices.Clone(words[:min(len(words), maxTypoWords)]),
	}
}

func snakeCase(name string) string {
	return strings.ToLower(wordBreak.ReplaceAllString(camelBoundary.ReplaceAllString(name, "${1}_${2}"), "_"))
}

// matches reports whether pattern matches name, ignoring letter case and how words are joined.
func (pattern nameForms) matches(name nameForms) bool {
	return matchGlob(pattern.lower, name.lower) || matchGlob(pattern.snake, name.snake) || matchGlob(pattern.acronymSnake, name.acronymSnake) ||
		pattern.matchesJoined(name)
}

// matchesJoined handles a pattern whose words are run together. The match must start at the
// beginning of a word, or *edit* would match get_updated_items.
func (pattern nameForms) matchesJoined(name nameForms) bool {
	if !matchGlob(pattern.snake, name.joined) {
		return false
	}
	fromWord, rest := strings.TrimLeft(pattern.snake, "*"), name.joined
	for _, word := range name.words {
		if matchGlob(fromWord, rest) {
			return true
		}
		rest = strings.TrimPrefix(rest, word)
	}
	return false
}

// matchesWithTypo reports whether pattern would match name if one typo were corrected. If there are
// too many corrections to try, it reports true, so that the tool is denied.
func (pattern nameForms) matchesWithTypo(name nameForms) bool {
	corrections := 0
	for _, written := range pattern.words {
		for _, intended := range name.words {
			if written == intended || !isTypo(written, intended) {
				continue
			}
			if corrections++; corrections > maxCorrections || matchGlob(strings.Replace(pattern.snake, written, intended, 1), name.snake) {
				return true
			}
		}
	}
	return false
}

// isTypo reports whether two words differ by one added, missing or changed letter, or one swapped pair.
func isTypo(written, intended string) bool {
	if max(len(written), len(intended)) < minTypoLength {
		return false
	}
	for written != "" && intended != "" && written[0] == intended[0] {
		written, intended = written[1:], intended[1:]
	}
	for written != "" && intended != "" && written[len(written)-1] == intended[len(intended)-1] {
		written, intended = written[:len(written)-1], intended[:len(intended)-1]
	}
	swapped := len(written) == 2 && len(intended) == 2 && written[0] == intended[1] && written[1] == intended[0]
	return swapped || utf8.RuneCountInString(written) <= 1 && utf8.RuneCountInString(intended) <= 1
}
