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

// A termKey is the hash of a term's text, used so that dictionaries hold no pointers. Keys differ
// between processes, so nothing may be sorted by them.
type termKey uint64

var termSeed = maphash.MakeSeed()

func hashTerm(term string) termKey { return termKey(maphash.String(termSeed, term)) }

type tokenKind uint8

const (
	// A word has a position in the text and counts toward the score.
	word tokenKind = iota
	// A stopWord has a position, but is scored only if the query has nothing but stop words.
	stopWord
	// A variant is a more exact spelling of the preceding words: a whole identifier, a word with
	// its accents, or a pair of ideographs. It has no position of its own.
	variant
	// A boundary ends a field, so that no phrase matches across two fields.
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
	// Longer words are probably encoded data, so they are indexed whole.
	maxWordBytes = 128
)

// An analyzer turns text into tokens. It caches the tokens of each short whitespace-separated
// chunk, because normalising and stemming cost far more than a look-up, and most text repeats a few
// thousand words.
type analyzer struct {
	chunks map[termKey][2]uint32 // each chunk's start and end in cached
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
	key := hashTerm(chunk)
	bounds, ok := a.chunks[key]
	if !ok {
		if len(a.chunks) == maxCachedChunks || len(a.cached) > maxCachedTokens {
			clear(a.chunks)
			a.cached = a.cached[:0]
		}
		bounds[0] = uint32(len(a.cached))
		a.cached = a.chunk(a.cached, chunk)
		bounds[1] = uint32(len(a.cached))
		a.chunks[key] = bounds
	}
	return append(tokens, a.cached[bounds[0]:bounds[1]]...)
}

// chunk appends the tokens of a chunk. Scripts written without spaces are indexed by single
// characters and by pairs, which needs no dictionary. Everything else is indexed by words.
func (a *analyzer) chunk(tokens []token, chunk string) []token {
	chunk = norm.NFKC.String(chunk)
	spaced, previous := 0, -1 // offsets of the pending spaced text and of the previous unspaced character
	for i, r := range chunk {
		if !isUnspaced(r) {
			previous = -1
			continue
		}
		end := i + utf8.RuneLen(r)
		tokens = a.words(tokens, chunk[spaced:i])
		tokens = append(tokens, token{hashTerm(chunk[i:end]), word})
		if previous >= 0 {
			tokens = append(tokens, token{hashTerm(chunk[previous:end]), variant})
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
			tokens = append(tokens, token{hashTerm(segment), word})
			continue
		}
		for original := range strings.FieldsFuncSeq(segment, isApostrophe) {
			tokens = a.word(tokens, strings.Trim(original, "_"))
		}
		if suffix := nameSuffix(text[segments.End():]); suffix != "" && len(segment) == 1 {
			tokens = append(tokens, token{hashTerm("=" + strings.ToLower(segment) + suffix), variant})
		}
	}
	return tokens
}

// nameSuffix returns "++" or "#" if rest starts with it, as after the letter in C++ and F#.
func nameSuffix(rest string) string {
	for _, suffix := range [...]string{"++", "#"} {
		if strings.HasPrefix(rest, suffix) {
			return suffix
		}
	}
	return ""
}

// word appends the stem of each part of a word, followed by its variants. An identifier gets a
// joined variant, which max_body_bytes and maxBodyBytes share. An identifier or an accented word
// also gets a variant with its exact spelling.
func (a *analyzer) word(tokens []token, original string) []token {
	lower := strings.ToLower(original)
	if stopWords[lower] {
		tokens = append(tokens, token{a.stem(lower), stopWord})
		if isAcronym := len(original) > 1 && original == strings.ToUpper(original); isAcronym { // IT, US, WHO
			tokens = append(tokens, token{hashTerm("=" + original), variant})
		}
		return tokens
	}
	parts := identifierParts(original)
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
		tokens = append(tokens, token{hashTerm("=" + lower), variant})
	}
	return tokens
}

func (a *analyzer) stem(plain string) termKey {
	a.env.SetCurrent(plain)
	english.Stem(a.env)
	return hashTerm(a.env.Current())
}

// identifierParts splits at punctuation and at changes of case: parseHTTPHeader_v2 becomes parse,
// HTTP, Header and v2. A plural acronym such as URLs stays whole.
func identifierParts(original string) []string {
	var parts []string
	for field := range strings.FieldsFuncSeq(original, isPunctuation) {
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

// withoutAccents removes the accents from a lower-case word, so that it matches a query typed
// without them.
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

// optionalMarks are accents, and Hebrew and Arabic vowel points. The marks of other scripts act as
// letters, so they are kept.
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
