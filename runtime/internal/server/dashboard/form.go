package dashboard

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Field returns a value from the form or the query, with surrounding spaces trimmed.
func (r *Request) Field(name string) string { return strings.TrimSpace(r.form.Get(name)) }

// Fields returns every value of a repeated field, such as a group of checkboxes.
func (r *Request) Fields(name string) []string { return r.form[name] }

// Text returns a field untrimmed, with the browser's CRLF line endings converted to LF.
func (r *Request) Text(name string) string { return strings.ReplaceAll(r.form.Get(name), "\r\n", "\n") }

// files returns the files that were uploaded in the named field.
func (r *Request) files(name string) []uploadedFile {
	return slices.DeleteFunc(slices.Clone(r.uploads), func(file uploadedFile) bool { return file.Field != name })
}

func (r *Request) checked(name string) bool { return r.Field(name) != "" }

// fieldOrNil returns a field's value, or nil if it is blank. A nil leaves the stored value unchanged.
func (r *Request) fieldOrNil(name string) *string {
	if value := r.Field(name); value != "" {
		return &value
	}
	return nil
}

// textIfSent is like Text, but returns nil if the form had no such field.
func (r *Request) textIfSent(name string) *string {
	if !r.form.Has(name) {
		return nil
	}
	return new(r.Text(name))
}

func nonBlankLines(s string) []string {
	lines := []string{}
	for line := range strings.Lines(s) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// version returns the version of the object that the form showed, or 0 if the form creates a new one.
func (r *Request) version() int {
	version, _ := strconv.Atoi(r.Field("version"))
	return version
}

// precondition makes a change fail unless the object is still at the version that the form showed.
func (r *Request) precondition() db.Precondition {
	return db.Precondition{ExpectedVersion: new(r.version())}
}

// preconditionIfSent is like precondition, but skips the check if the request has no version field, as the API does.
func (r *Request) preconditionIfSent() db.Precondition {
	if !r.form.Has("version") {
		return db.Precondition{}
	}
	return r.precondition()
}

// rewordConflict replaces the message of a version conflict. It returns any other error unchanged.
func rewordConflict(err error, message string) error {
	if isVersionConflict(err) {
		return versionConflict(message)
	}
	return err
}

// asVersionConflict turns any conflict into a version conflict. It is for changes that can conflict
// only because the page was out of date.
func asVersionConflict(err error) error {
	if clientErr, ok := errors.AsType[*fault.Error](err); ok && clientErr.Kind == fault.KindConflict {
		return versionConflict(clientErr.Message)
	}
	return err
}

// versionConflict returns the error for a form whose object has changed since the page was shown.
func versionConflict(message string) error {
	return fault.New(fault.KindConflict, db.CodeVersionConflict, "%s", message)
}

func isVersionConflict(err error) bool {
	clientErr, ok := errors.AsType[*fault.Error](err)
	return ok && clientErr.Code == db.CodeVersionConflict
}

func uploadNotice(added int, replaced []string, unchanged int) string {
	notice := fmt.Sprintf("Uploaded: %d added, %d replaced, %d unchanged.", added, len(replaced), unchanged)
	if len(replaced) > 0 {
		notice += " Replaced " + strings.Join(replaced, ", ") + "."
	}
	return notice
}
