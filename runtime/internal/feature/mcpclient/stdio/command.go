package stdio

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// A launcher is an allowed command. Its inline pattern matches those of its own
// arguments that take code, or that load code ahead of the server's.
type launcher struct {
	inline *regexp.Regexp
	verbs  []string // subcommands, after which its own arguments go on
}

func launches(inline string, verbs ...string) launcher {
	return launcher{regexp.MustCompile(`^(` + inline + `|data:.*)$`), verbs}
}

const (
	nodeInline = `-[epr].*|--(eval|print|require|import|preload|(experimental[-_])?loader|env[-_]file.*|inspect.*)(=.*)?`
	npmInline  = `-[a-z]*[ce](=.*)?|--(call|eval|node-options|script-shell|shell)(=.*)?`
	noInline   = `--eval(=.*)?`
)

var launchers = map[string]launcher{
	"node":   launches(nodeInline),
	"npx":    launches(npmInline),
	"npm":    launches(npmInline, "exec", "x"),
	"bun":    launches(nodeInline+`|exec|repl`, "run", "x"),
	"bunx":   launches(npmInline),
	"deno":   launches(`eval|repl|--(eval.*|preload|import)(=.*)?`, "run", "serve"),
	"python": launches(`-[bBdEiIOPqRsSuvx]*c.*`),
	"uv":     launches(noInline, "run", "tool"),
	"uvx":    launches(noInline),
	"pipx":   launches(noInline, "run"),
	"ruby":   launches(`-[acdlnpsvwW0-9]*[er].*`),
	"php":    launches(`-[nq]*[rBREd].*|--(run|define|process-(begin|code|end))(=.*)?`),
	"java":   launches(`-(javaagent|agentlib|agentpath):.*|-XX:On\w*Error=.*`),
	"dotnet": launches(noInline),
}

var (
	versionedPython = regexp.MustCompile(`^python[\d.]*$`)
	// switches are flags that are known to take no value.
	switches = []string{"-y", "--yes", "-q", "--quiet", "-u", "-A", "-m", "-jar", "--"}
	shells   = []string{"sh", "bash", "dash", "zsh", "env"}
)

func launcherOf(command string) (launcher, bool) {
	found, ok := launchers[versionedPython.ReplaceAllString(filepath.Base(command), "python")]
	return found, ok
}

// isShell tells /usr/bin/env from a folder such as /srv/env.
func isShell(arg string) bool {
	name := filepath.Base(arg)
	return slices.Contains(shells, name) && (name == arg || filepath.Base(filepath.Dir(arg)) == "bin")
}

// CheckCommand accepts a known launcher that is told to run a file or a
// package. It keeps what runs visible to whoever reads the definition; what
// that code can do is up to the sandbox.
func (Runner) CheckCommand(command string, args []string) error {
	launcher, known := launcherOf(command)
	if words := strings.Fields(command); len(words) > 1 && (!known || !filepath.IsAbs(command)) {
		return fault.Invalid("the command is not allowed: it must be the program alone, with its arguments in args")
	}
	if !known {
		return fault.Invalid("the command %.200q is not allowed; use one of %s, or define the server in the config file",
			command, strings.Join(slices.Sorted(maps.Keys(launchers)), ", "))
	}
	if command != filepath.Base(command) && (!filepath.IsAbs(command) || command != filepath.Clean(command)) {
		return fault.Invalid("the command %.200q is not allowed; give its bare name, or its absolute path with no \"..\"", command)
	}
	return launcher.checkArgs(args)
}

// checkArgs stops at the file or package, since what follows is the server's
// own. A word after an unknown flag may be that flag's value, and does not stop it.
func (l launcher) checkArgs(args []string) error {
	mayBeValue := false
	for i, arg := range args {
		inner, nested := launcherOf(arg)
		switch firstLine, _, _ := strings.Cut(arg, "\n"); {
		case l.inline.MatchString(firstLine), isShell(arg):
			flag, _, _ := strings.Cut(firstLine, "=")
			return fault.Invalid("the argument %.20q is not allowed, because it runs code that is given inline; name a file or a package", flag)
		case strings.HasPrefix(arg, "-"):
			mayBeValue = !strings.Contains(arg, "=") && !slices.Contains(switches, arg)
		case nested:
			return inner.checkArgs(args[i+1:])
		case mayBeValue, slices.Contains(l.verbs, arg):
			mayBeValue = false
		default:
			return nil
		}
	}
	return nil
}
