package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard/receipt"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const (
	// tokenField is in every form that a page shows. A script that posts without it is not deduplicated.
	tokenField = "_form"
	// finishTime is how long a change goes on after its browser has left. The second
	// click of a double click drops the first request, and then waits for its answer.
	finishTime = 10 * time.Second
	// maxKeptPage bounds the page that a receipt keeps.
	maxKeptPage = 1 << 20

	repeatNotice = "This form was sent more than once, and carried out only once."
)

var (
	errOtherPerson = fault.Conflict("someone else has signed in on this browser since that page was opened, so nothing was done")
	errInterrupted = fault.Conflict("this form was sent before, and that attempt has not reported back; see whether it took effect before you send it again")
)

// An answer is the redirect or the page that a form got, to give to its repeats.
type answer struct {
	Header   http.Header
	Location string
	Notice   string
	Page     []byte
}

// owner stands for the person who is signed in, and is empty if nobody is.
func (v *Visit) owner() string {
	if v.Session.LoginID == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(v.Session.Name))
	return hex.EncodeToString(sum[:12])
}

// newToken tells one showing of a form from every other, and says whom it was shown to.
func (v *Visit) newToken() string { return v.owner() + "." + rand.Text() }

// sentByAnother reports whether the form was shown to someone other than who is signed in now.
func (v *Visit) sentByAnother() bool {
	shownTo, _, _ := strings.Cut(v.R.PostForm.Get(tokenField), ".")
	return shownTo != "" && v.owner() != "" && shownTo != v.owner()
}

// once applies a form once. The same form sent again with the same values gets the first answer.
func once(change Action) Action {
	return func(v *Visit) error {
		checked := func() error {
			if v.sentByAnother() {
				return errOtherPerson
			}
			return change(v)
		}
		// A stream has no answer to keep, and closing it is how its reader stops the work.
		if v.R.PostForm.Get(tokenField) == "" || httpx.AcceptsEvents(v.R) {
			return checked()
		}
		ctx, cancel := outlast(v.Context(), finishTime)
		defer cancel()
		sent := receipt.For(v.d.DB, v.fingerprint())
		state, first, err := sent.Claim(ctx)
		switch {
		case err != nil:
			return err
		case state == receipt.Claimed:
			request := v.R
			v.R = request.WithContext(ctx)
			err := checked()
			v.R = request
			v.settle(sent, err)
			return err
		case v.Base != "" && v.sentByAnother(): // outside a workspace, the form itself may have signed them in
			return errOtherPerson
		case state == receipt.Done:
			return v.repeat(first)
		default:
			return errInterrupted
		}
	}
}

// outlast returns a context that ends a while after its parent.
func outlast(parent context.Context, while time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(while, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// fingerprint is a digest of all that was sent, the form's token included.
func (v *Visit) fingerprint() []byte {
	digest := sha256.New()
	add := func(texts ...string) {
		fmt.Fprintf(digest, "%d;", len(texts))
		for _, text := range texts {
			fmt.Fprintf(digest, "%d:", len(text))
			digest.Write([]byte(text))
		}
	}
	add(v.R.URL.RequestURI())
	for _, name := range slices.Sorted(maps.Keys(v.R.PostForm)) {
		add(name)
		add(v.R.PostForm[name]...)
	}
	for _, file := range v.uploads {
		content := sha256.Sum256(file.Content)
		add(file.Field, file.Name, string(content[:]))
	}
	return digest.Sum(nil)
}

// settle records how a form ended. A refusal changed nothing, and is forgotten.
// After a failure of the server, nobody knows whether the change was stored.
func (v *Visit) settle(sent receipt.Receipt, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), finishTime)
	defer cancel()
	problem := v.problem
	if err != nil {
		problem, _ = db.Explain(err)
	}
	switch {
	case problem == nil:
		err = v.complete(ctx, sent)
	case problem.Kind == fault.KindInternal || problem.Kind == fault.KindUnavailable:
		err = sent.Abandon(ctx)
	default:
		err = sent.Release(ctx)
	}
	if err != nil {
		v.d.Logger.WarnContext(ctx, "the outcome of a form was not recorded", "error", err)
	}
}

func (v *Visit) complete(ctx context.Context, sent receipt.Receipt) error {
	kept := v.answer
	kept.Header = http.Header{"Set-Cookie": v.W.Header()["Set-Cookie"], "Refresh": v.W.Header()["Refresh"]}
	if len(kept.Page) > maxKeptPage {
		kept.Page = nil
	}
	encoded, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	return sent.Complete(ctx, encoded)
}

// repeat gives the answer that the form got the first time, and says so.
func (v *Visit) repeat(encoded []byte) error {
	var first answer
	if encoded != nil {
		if err := json.Unmarshal(encoded, &first); err != nil {
			return err
		}
	}
	maps.Copy(v.W.Header(), first.Header)
	if len(first.Page) > 0 {
		v.writePage(v.prepare(withNotice(first.Page, repeatNotice)))
		return nil
	}
	return v.Redirect(cmp.Or(first.Location, v.d.pageFor(v.R.URL), v.home()), strings.TrimSpace(repeatNotice+" "+first.Notice))
}
