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

// Field is a value from the form or the query, without the spaces around it.
func (v *Visit) Field(name string) string { return strings.TrimSpace(v.form.Get(name)) }

// Fields is every value of a field, as from checkboxes.
func (v *Visit) Fields(name string) []string { return v.form[name] }

// Text is a field as it was typed. Browsers send each line end as CRLF, which this undoes.
func (v *Visit) Text(name string) string { return strings.ReplaceAll(v.form.Get(name), "\r\n", "\n") }

// files is those that were chosen in a field of an upload.
func (v *Visit) files(name string) []uploadedFile {
	return slices.DeleteFunc(slices.Clone(v.uploads), func(file uploadedFile) bool { return file.Field != name })
}

// checked reports whether a checkbox was ticked.
func (v *Visit) checked(name string) bool { return v.Field(name) != "" }

// filled is a field's value, or nil if it was left blank to keep what is stored.
func (v *Visit) filled(name string) *string {
	if value := v.Field(name); value != "" {
		return &value
	}
	return nil
}

// sentText is Text, or nil if the field was not sent at all.
func (v *Visit) sentText(name string) *string {
	if !v.form.Has(name) {
		return nil
	}
	return new(v.Text(name))
}

// lines is the lines of a field that are not blank.
func lines(typed string) []string {
	found := []string{}
	for line := range strings.Lines(typed) {
		if line = strings.TrimSpace(line); line != "" {
			found = append(found, line)
		}
	}
	return found
}

// version is that of the thing that a form showed. A form for something new has none, which is 0.
func (v *Visit) version() int {
	version, _ := strconv.Atoi(v.Field("version"))
	return version
}

// precondition holds a change to the version that its form showed.
func (v *Visit) precondition() db.Precondition {
	return db.Precondition{ExpectedVersion: new(v.version())}
}

// preconditionIfSent is precondition for a form that a script may also post without a version, as it may to the API.
func (v *Visit) preconditionIfSent() db.Precondition {
	if !v.form.Has("version") {
		return db.Precondition{}
	}
	return v.precondition()
}

// overtaken words a conflict of versions for someone at a form.
func overtaken(err error, message string) error {
	if isOvertaken(err) {
		return errOvertaken(message)
	}
	return err
}

// overtakenIfConflict is for a change whose conflicts all mean that its page was out of date.
func overtakenIfConflict(err error) error {
	if told, ok := errors.AsType[*fault.Error](err); ok && told.Kind == fault.KindConflict {
		return errOvertaken(told.Message)
	}
	return err
}

// errOvertaken refuses a form because what it showed has changed.
func errOvertaken(message string) error {
	return fault.New(fault.KindConflict, db.CodeVersionConflict, "%s", message)
}

func isOvertaken(err error) bool {
	told, ok := errors.AsType[*fault.Error](err)
	return ok && told.Code == db.CodeVersionConflict
}

// uploadNotice says what an upload did, and names what it replaced.
func uploadNotice(added int, replaced []string, unchanged int) string {
	notice := fmt.Sprintf("Uploaded: %d added, %d replaced, %d unchanged.", added, len(replaced), unchanged)
	if len(replaced) > 0 {
		notice += " Replaced " + strings.Join(replaced, ", ") + "."
	}
	return notice
}
