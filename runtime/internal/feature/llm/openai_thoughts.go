package llm

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A thought is an item of OpenRouter's reasoning_details, or a piece of one.
type thought struct {
	Type      string         `json:"type"`
	Index     *int           `json:"index,omitzero"`
	ID        string         `json:"id,omitempty"`
	Format    string         `json:"format,omitempty"`
	Text      string         `json:"text,omitempty"`
	Summary   string         `json:"summary,omitempty"`
	Signature string         `json:"signature,omitempty"`
	Data      jsontext.Value `json:"data,omitempty"`
}

// thoughts joins the pieces, since a signature is good only for its whole text.
type thoughts []*partialThought

type partialThought struct {
	thought

	text, summary strings.Builder
}

// add returns about how many more bytes are held.
func (list *thoughts) add(part thought) (size int) {
	if len(*list) == 0 || !(*list)[len(*list)-1].goesOnIn(part) {
		const overhead = 256
		*list, size = append(*list, &partialThought{thought: part}), overhead+len(part.Type)+len(part.ID)+len(part.Format)+len(part.Data)
	}
	last := (*list)[len(*list)-1]
	last.text.WriteString(part.Text)
	last.summary.WriteString(part.Summary)
	last.Signature = cmp.Or(part.Signature, last.Signature)
	return size + len(part.Text) + len(part.Summary) + len(part.Signature)
}

func (t *partialThought) goesOnIn(part thought) bool {
	return t.Type == part.Type && sameIndex(t.Index, part.Index) && t.Signature == "" && len(part.Data) == 0
}

// sameIndex takes a missing index for any.
func sameIndex(a, b *int) bool { return a == nil || b == nil || *a == *b }

func (list *thoughts) whole() (joined []thought) {
	for _, t := range *list {
		t.Text, t.Summary = t.text.String(), t.summary.String()
		joined = append(joined, t.thought)
	}
	return joined
}
