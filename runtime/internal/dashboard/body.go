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

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/text"
)

const (
	maxForm = 4 << 20
	// maxSmallForm is for those who may not write: viewers, and whoever is signed out.
	maxSmallForm = 64 << 10
	// maxFields counts a form's fields and files together.
	maxFields = 1000
	// formTimeout lets the largest upload through on a slow link.
	formTimeout = time.Minute
)

var errTooManyFields = fault.TooLarge("a form takes at most %d fields and files at once", maxFields)

// An uploadedFile is a file that was chosen in a form.
type uploadedFile struct {
	Field, Name string
	Content     []byte
}

// readMemberForm reads a workspace's form. Every large form is a write, so a
// member who may not write is refused before a large body is read.
func (v *Visit) readMemberForm(maxBytes int64) error {
	refusal := v.Principal.Require(access.OperatorWrite)
	if refusal == nil {
		return v.readForm(maxBytes)
	}
	err := v.readForm(maxSmallForm)
	if fault.Is(err, fault.KindTooLarge) {
		return refusal
	}
	return err
}

// readForm adds what was posted to the visit's fields and files.
func (v *Visit) readForm(maxBytes int64) error {
	if v.R.Method != http.MethodPost {
		return nil
	}
	posted, err := v.decodeBody(maxBytes)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return fault.TooLarge("that is more than this form takes, which is %s", size(maxBytes))
	}
	if errors.Is(err, errTooManyFields) {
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

func (v *Visit) decodeBody(maxBytes int64) (url.Values, error) {
	if v.R.ContentLength > maxBytes {
		return nil, &http.MaxBytesError{Limit: maxBytes}
	}
	http.NewResponseController(v.W).SetReadDeadline(time.Now().Add(formTimeout)) //nolint:errcheck // the server's own deadline then stands
	body := http.MaxBytesReader(v.W, v.R.Body, maxBytes)
	// A buffer of the declared size never has to grow, which would triple what a large body costs.
	buffer := bytes.NewBuffer(make([]byte, 0, max(v.R.ContentLength, 0)+bytes.MinRead))

	switch kind, parameters, _ := mime.ParseMediaType(v.R.Header.Get("Content-Type")); kind {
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
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that was cut short
			return fields, nil
		}
		if err != nil {
			return nil, err
		}
		if count == maxFields {
			return nil, errTooManyFields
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
