package tool

// Personal declares what a tool, or one of its actions, does with the personal
// data of its caller: their notes, conversations, runs and traces.
type Personal int

// The declarations. The registry enforces them on every call.
const (
	// Anonymous is the default. The tool is not told who is calling, so it can
	// reach only what the whole workspace shares.
	Anonymous Personal = iota
	// ActsAsUser is for a tool that returns no personal data, but needs to know
	// its caller: for an audit entry or a budget, to store their note, or to use
	// their credentials.
	ActsAsUser
	// ReadsPersonal is for a tool that adds personal data to what is shared. In an
	// impersonal call it runs as an Anonymous one does.
	ReadsPersonal
	// NeedsPersonal is for a tool that has nothing but personal data to return. An
	// impersonal call to it is refused.
	NeedsPersonal
)

// Reads reports whether the tool may return personal data.
func (p Personal) Reads() bool { return p == ReadsPersonal || p == NeedsPersonal }
