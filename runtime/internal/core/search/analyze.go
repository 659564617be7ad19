package search

import (
	"hash/maphash"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/unicode/norm"
)

// A termKey stands for a term's text, so that dictionaries hold no pointers.
// Keys differ between processes: nothing may be ordered by them.
type termKey uint64

var termSeed = maphash.MakeSeed()

func keyOf(term string) termKey { return termKey(maphash.String(termSeed, term)) }

type tokenKind uint8

const (
	// A word takes a place in the text and carries meaning.
	word tokenKind = iota
	// A stopWord takes a place, and is searched for only in a query of nothing else.
	stopWord
	// A variant is a more exact spelling of the words before it: a whole
	// identifier, a word with its accents, a pair of ideographs.
	variant
	// A boundary ends a field, so that no phrase runs on into the next.
	boundary

	kindBits = 2
)

type token struct {
	key  termKey
	kind tokenKind
}

const (
	maxCachedChunks = 1 << 16
	maxCachedTokens = 1 << 19
	maxChunkBytes   = 48
	// Longer words are encoded data. They are matched whole, not taken apart.
	maxWordBytes = 128
)

// An analyzer turns text into tokens. It remembers the tokens of each short
// chunk between spaces, because normalising and stemming cost far more than a
// look-up and most text repeats a few thousand words.
type analyzer struct {
	chunks map[termKey][2]uint32 // a range of cached
	cached []token
	env    *snowballstem.Env
}

var analyzers = sync.Pool{New: func() any {
	return &analyzer{chunks: map[termKey][2]uint32{}, env: snowballstem.NewEnv("")}
}}

// analyze appends the tokens of text to tokens.
func analyze(tokens []token, text string) []token {
	a := analyzers.Get().(*analyzer)
	defer analyzers.Put(a)
	start := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && text[i] > ' ' {
			continue
		}
		if i > start {
			tokens = a.cachedChunk(tokens, text[start:i])
		}
		start = i + 1
	}
	return tokens
}

func (a *analyzer) cachedChunk(tokens []token, chunk string) []token {
	if len(chunk) > maxChunkBytes {
		return a.chunk(tokens, chunk)
	}
	key := keyOf(chunk)
	at, ok := a.chunks[key]
	if !ok {
		if len(a.chunks) == maxCachedChunks || len(a.cached) > maxCachedTokens {
			clear(a.chunks)
			a.cached = a.cached[:0]
		}
		at[0] = uint32(len(a.cached))
		a.cached = a.chunk(a.cached, chunk)
		at[1] = uint32(len(a.cached))
		a.chunks[key] = at
	}
	return append(tokens, a.cached[at[0]:at[1]]...)
}

// chunk indexes scripts that are written without spaces by single characters
// and by pairs, which needs no dictionary, and everything else by words.
func (a *analyzer) chunk(tokens []token, chunk string) []token {
	chunk = norm.NFKC.String(chunk)
	spaced, previous := 0, -1 // where the pending spaced text and the last unspaced character begin
	for i, r := range chunk {
		if !isUnspaced(r) {
			previous = -1
			continue
		}
		end := i + utf8.RuneLen(r)
		tokens = a.words(tokens, chunk[spaced:i])
		tokens = append(tokens, token{keyOf(chunk[i:end]), word})
		if previous >= 0 {
			tokens = append(tokens, token{keyOf(chunk[previous:end]), variant})
		}
		spaced, previous = end, i
	}
	return a.words(tokens, chunk[spaced:])
}

func (a *analyzer) words(tokens []token, text string) []token {
	if text == "" {
		return tokens
	}
	for segments := words.FromString(text); segments.Next(); {
		segment := segments.Value()
		if len(segment) > maxWordBytes {
			tokens = append(tokens, token{keyOf(segment), word})
			continue
		}
		for written := range strings.FieldsFuncSeq(segment, isApostrophe) {
			tokens = a.word(tokens, strings.Trim(written, "_"))
		}
		if signs := signsAfter(text[segments.End():]); signs != "" && len(segment) == 1 {
			tokens = append(tokens, token{keyOf("=" + strings.ToLower(segment) + signs), variant})
		}
	}
	return tokens
}

// signsAfter returns the signs that open rest, if they are those that turn a
// letter into a name of its own, as in C++ and F#.
func signsAfter(rest string) string {
	for _, signs := range [...]string{"++", "#"} {
		if strings.HasPrefix(rest, signs) {
			return signs
		}
	}
	return ""
}

// word appends the stem of each part of a word, then its variants: for
// max_body_bytes the joined form that maxBodyBytes shares, and for it or an
// accented word the spelling as written.
func (a *analyzer) word(tokens []token, written string) []token {
	lower := strings.ToLower(written)
	if stopWords[lower] {
		tokens = append(tokens, token{a.stem(lower), stopWord})
		if isAcronym := len(written) > 1 && written == strings.ToUpper(written); isAcronym { // IT, US, WHO
			tokens = append(tokens, token{keyOf("=" + written), variant})
		}
		return tokens
	}
	parts := identifierParts(written)
	var whole strings.Builder
	for _, part := range parts {
		plain := withoutAccents(strings.ToLower(part))
		whole.WriteString(plain)
		tokens = append(tokens, token{a.stem(plain), word})
	}
	joined := whole.String()
	if len(parts) > 1 {
		tokens = append(tokens, token{a.stem(joined), variant})
	}
	if len(parts) > 1 || len(parts) == 1 && lower != joined {
		tokens = append(tokens, token{keyOf("=" + lower), variant})
	}
	return tokens
}

func (a *analyzer) stem(plain string) termKey {
	a.env.SetCurrent(plain)
	english.Stem(a.env)
	return keyOf(a.env.Current())
}

// identifierParts splits at punctuation and at changes of case: parseHTTPHeader_v2
// is parse, HTTP, Header and v2. A plural acronym such as URLs stays whole.
func identifierParts(written string) []string {
	var parts []string
	for field := range strings.FieldsFuncSeq(written, isPunctuation) {
		start, previous := 0, rune(0)
		for i, r := range field {
			if i > 0 && unicode.IsUpper(r) {
				rest := field[i+utf8.RuneLen(r):]
				next, _ := utf8.DecodeRuneInString(rest)
				if unicode.IsLower(previous) || unicode.IsLower(next) && rest != "s" {
					parts, start = append(parts, field[start:i]), i
				}
			}
			previous = r
		}
		parts = append(parts, field[start:])
	}
	return parts
}

// withoutAccents gives a lower-case word as it is typed on a plain keyboard.
func withoutAccents(lower string) string {
	if utf8.RuneCountInString(lower) == len(lower) {
		return lower // ASCII
	}
	return strings.Map(func(r rune) rune {
		if unicode.Is(optionalMarks, r) {
			return -1
		}
		return r
	}, undecomposable.Replace(norm.NFD.String(lower)))
}

// optionalMarks are accents, and Hebrew and Arabic vowel points. The marks of
// other scripts are letters in all but name, and stay.
var optionalMarks = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: 0x0300, Hi: 0x036f, Stride: 1},
	{Lo: 0x0591, Hi: 0x05c7, Stride: 1},
	{Lo: 0x064b, Hi: 0x065f, Stride: 1},
}}

var undecomposable = strings.NewReplacer("đ", "d", "ð", "d", "ł", "l", "ø", "o", "ı", "i", "æ", "ae", "œ", "oe", "ß", "ss", "ς", "σ")

func isUnspaced(r rune) bool {
	const firstThai, prolongedSound = 0x0e00, 'ー'
	return r >= firstThai && (r == prolongedSound || unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

func isApostrophe(r rune) bool { return r == '\'' || r == '’' }

func isPunctuation(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r)
}
