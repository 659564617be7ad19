package dashboard

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

const (
	maxForm = 1 << 20
	// maxSmallForm is for those who may not write: viewers, and whoever is signed out.
	maxSmallForm = 64 << 10
	// maxFields counts a form's fields and files together.
	maxFields = 1000
	// maxShortFields is for the fields of a large form together, apart from its files and its text.
	maxShortFields = 16 << 10
	// maxPartHeader bounds the name of a field or a file.
	maxPartHeader = 4 << 10
	// formTimeout lets the largest upload through on a slow link.
	formTimeout = time.Minute
)

var (
	errTooManyFields = fault.TooLarge("a form takes at most %d fields and files at once", maxFields)
	errLongField     = fault.TooLarge("a field or a file's name is far too long")
)

// A formSize is how much a form may hold.
type formSize struct {
	bytes int64
	// longField is the one field that may fill a form larger than maxForm. If there is none, only files may.
	longField string
}

// check refuses a large form whose size lies in the wrong fields.
func (s formSize) check(fields url.Values) error {
	if s.bytes <= maxForm {
		return nil
	}
	var total int
	for name, values := range fields {
		for i, value := range values {
			if s.longField == "" || name != s.longField || i > 0 {
				total += len(name) + len(value)
			}
		}
	}
	if total > maxShortFields {
		return errLongField
	}
	return nil
}

// An uploadedFile is a file that was chosen in a form.
type uploadedFile struct {
	Field, Name string
	Content     []byte
}

// readMemberForm reads a workspace's form. Every large form is a write, so a
// member who may not write is refused before a large body is read.
func (v *Visit) readMemberForm(limit formSize) error {
	refusal := v.Principal.Require(access.OperatorWrite)
	if refusal == nil {
		return v.readForm(limit)
	}
	err := v.readForm(formSize{bytes: maxSmallForm})
	if fault.Is(err, fault.KindTooLarge) {
		return refusal
	}
	return err
}

// readForm adds what was posted to the visit's fields and files.
func (v *Visit) readForm(limit formSize) error {
	if v.R.Method != http.MethodPost {
		return nil
	}
	posted, err := v.decodeBody(limit)
	if err == nil {
		err = limit.check(posted)
	}
	if over, is := errors.AsType[*http.MaxBytesError](err); is {
		return fault.TooLarge("that is more than this form takes, which is %s", size(over.Limit))
	}
	if fault.Is(err, fault.KindTooLarge) {
		return err
	}
	if err != nil {
		return fault.Invalid("the form did not arrive whole; send it again")
	}
	for name, values := range posted {
		for _, value := range values {
			if err := text.Check("the form", value); err != nil {
				return err
			}
		}
		v.form[name] = values
	}
	v.R.PostForm = posted
	return v.takeReplacement()
}

func (v *Visit) decodeBody(limit formSize) (url.Values, error) {
	kind, parameters, _ := mime.ParseMediaType(v.R.Header.Get("Content-Type"))
	length := v.R.ContentLength
	if length > limit.bytes {
		return nil, &http.MaxBytesError{Limit: limit.bytes}
	}
	if kind != "multipart/form-data" && limit.longField == "" { // it can hold no files
		limit.bytes = min(limit.bytes, maxForm)
	}
	if length < 0 || length > limit.bytes {
		length = limit.bytes
	}
	http.NewResponseController(v.W).SetReadDeadline(time.Now().Add(formTimeout)) //nolint:errcheck // the server's own deadline then stands
	body := http.MaxBytesReader(v.W, v.R.Body, limit.bytes)
	// This buffer never has to grow, which would triple what a large body costs.
	buffer := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))

	switch kind {
	case "multipart/form-data":
		return v.decodeParts(multipart.NewReader(body, parameters["boundary"]), buffer)
	case "application/x-www-form-urlencoded":
		if _, err := buffer.ReadFrom(body); err != nil {
			return nil, err
		}
		if bytes.Count(buffer.Bytes(), []byte("&")) >= maxFields {
			return nil, errTooManyFields
		}
		return url.ParseQuery(buffer.String())
	default:
		return url.Values{}, nil
	}
}

// decodeParts returns a multipart form's fields, and keeps its files in the buffer.
func (v *Visit) decodeParts(parts *multipart.Reader, buffer *bytes.Buffer) (url.Values, error) {
	fields := url.Values{}
	for count := 0; ; count++ {
		part, err := parts.NextPart()
		if err == io.EOF { // a wrapped EOF is a body that was cut short
			return fields, nil
		}
		if err != nil {
			return nil, err
		}
		if count == maxFields {
			return nil, errTooManyFields
		}
		if len(part.Header.Get("Content-Disposition")) > maxPartHeader {
			return nil, errLongField
		}
		start := buffer.Len()
		if _, err := buffer.ReadFrom(part); err != nil {
			return nil, err
		}
		if content := buffer.Bytes()[start:]; part.FileName() != "" {
			v.uploads = append(v.uploads, uploadedFile{Field: part.FormName(), Name: part.FileName(), Content: content})
		} else {
			fields.Add(part.FormName(), string(content))
			buffer.Truncate(start)
		}
	}
}
