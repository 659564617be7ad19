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
	// maxSmallForm is the limit for a viewer's forms, and for every form outside a workspace, such as signing in.
	maxSmallForm = 64 << 10
	// maxFields counts a form's fields and files together.
	maxFields = 1000
	// maxShortFields limits the total bytes of a large form's fields, apart from files and longField.
	maxShortFields = 16 << 10
	// maxPartHeader limits the header that holds a field's or a file's name.
	maxPartHeader = 4 << 10
	// formTimeout is long enough for the largest upload on a slow connection.
	formTimeout = time.Minute
)

var (
	errTooManyFields = fault.TooLarge("a form takes at most %d fields and files at once", maxFields)
	errLongField     = fault.TooLarge("a field or a file's name is far too long")
)

type formLimit struct {
	bytes int64
	// longField is the only field that may make a form exceed maxForm. If it is empty, only files may.
	longField string
}

// check applies maxShortFields to a large form, meaning one whose limit is above maxForm, whatever its actual size.
func (l formLimit) check(fields url.Values) error {
	if l.bytes <= maxForm {
		return nil
	}
	var total int
	for name, values := range fields {
		for i, value := range values {
			if l.longField == "" || name != l.longField || i > 0 {
				total += len(name) + len(value)
			}
		}
	}
	if total > maxShortFields {
		return errLongField
	}
	return nil
}

type uploadedFile struct {
	Field, Name string
	Content     []byte
}

// readMemberForm reads a form in a workspace. Every large form is a write, so a member who may not
// write gets the small limit, and a permission error for a body above it.
func (r *Request) readMemberForm(limit formLimit) error {
	forbidden := r.Principal.Require(access.OperatorWrite)
	if forbidden == nil {
		return r.readForm(limit)
	}
	err := r.readForm(formLimit{bytes: maxSmallForm})
	if fault.Is(err, fault.KindTooLarge) {
		return forbidden
	}
	return err
}

// readForm decodes the body of a POST into the request's fields and uploads.
func (r *Request) readForm(limit formLimit) error {
	if r.HTTP.Method != http.MethodPost {
		return nil
	}
	posted, err := r.decodeBody(limit)
	if err == nil {
		err = limit.check(posted)
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.TooLarge("that is more than this form takes, which is %s", formatSize(tooLarge.Limit))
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
		r.form[name] = values
	}
	r.HTTP.PostForm = posted
	return r.applyOverwrite()
}

func (r *Request) decodeBody(limit formLimit) (url.Values, error) {
	mediaType, params, _ := mime.ParseMediaType(r.HTTP.Header.Get("Content-Type"))
	length := r.HTTP.ContentLength
	if length > limit.bytes {
		return nil, &http.MaxBytesError{Limit: limit.bytes}
	}
	if mediaType != "multipart/form-data" && limit.longField == "" { // only a form with files or a long field may be large
		limit.bytes = min(limit.bytes, maxForm)
	}
	if length < 0 || length > limit.bytes {
		length = limit.bytes
	}
	http.NewResponseController(r.W).SetReadDeadline(time.Now().Add(formTimeout)) //nolint:errcheck // the server's own deadline then applies
	body := http.MaxBytesReader(r.W, r.HTTP.Body, limit.bytes)
	// Allocate the full size at once. Growing the buffer would triple the memory of a large body.
	buffer := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))

	switch mediaType {
	case "multipart/form-data":
		return r.decodeParts(multipart.NewReader(body, params["boundary"]), buffer)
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

// decodeParts returns a multipart form's fields. It adds the files, backed by buffer, to r.uploads.
func (r *Request) decodeParts(parts *multipart.Reader, buffer *bytes.Buffer) (url.Values, error) {
	fields := url.Values{}
	for count := 0; ; count++ {
		part, err := parts.NextPart()
		if err == io.EOF { // not errors.Is, because a wrapped EOF means that the body was cut short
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
			r.uploads = append(r.uploads, uploadedFile{Field: part.FormName(), Name: part.FileName(), Content: content})
		} else {
			fields.Add(part.FormName(), string(content))
			buffer.Truncate(start)
		}
	}
}
