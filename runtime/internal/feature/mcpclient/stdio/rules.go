package stdio

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// A launcher is an allowed command. inline matches the launcher's arguments that take source code,
// or that load code before the server starts.
type launcher struct {
	inline      *regexp.Regexp
	subcommands []string // such as "run"; more launcher arguments may follow one
}

func newLauncher(inline string, subcommands ...string) launcher {
	return launcher{regexp.MustCompile(`^(` + inline + `|data:.*)$`), subcommands}
}

const (
	nodeInline = `-[epr].*|--(eval|print|require|import|preload|(experimental[-_])?loader|env[-_]file.*|inspect.*)(=.*)?`
	npmInline  = `-[a-z]*[ce](=.*)?|--(call|eval|node-options|script-shell|shell)(=.*)?`
	noInline   = `--eval(=.*)?`
)

var launchers = map[string]launcher{
	"node":   newLauncher(nodeInline),
	"npx":    newLauncher(npmInline),
	"npm":    newLauncher(npmInline, "exec", "x"),
	"bun":    newLauncher(nodeInline+`|exec|repl`, "run", "x"),
	"bunx":   newLauncher(npmInline),
	"deno":   newLauncher(`eval|repl|--(eval.*|preload|import)(=.*)?`, "run", "serve"),
	"python": newLauncher(`-[bBdEiIOPqRsSuvx]*c.*`),
	"uv":     newLauncher(noInline, "run", "tool"),
	"uvx":    newLauncher(noInline),
	"pipx":   newLauncher(noInline, "run"),
	"ruby":   newLauncher(`-[acdlnpsvwW0-9]*[er].*`),
	"php":    newLauncher(`-[nq]*[rBREd].*|--(run|define|process-(begin|code|end))(=.*)?`),
	"java":   newLauncher(`-(javaagent|agentlib|agentpath):.*|-XX:On\w*Error=.*`),
	"dotnet": newLauncher(noInline),
}

var (
	versionedPython = regexp.MustCompile(`^python[\d.]*$`)
	// The word after one of flagsBeforeProgram is not skipped as a value. After -m or -jar, that word is the program.
	flagsBeforeProgram = []string{"-y", "--yes", "-q", "--quiet", "-u", "-A", "-m", "-jar", "--"}
	shells             = []string{"sh", "bash", "dash", "zsh", "env"}
)

func findLauncher(command string) (launcher, bool) {
	found, ok := launchers[versionedPython.ReplaceAllString(filepath.Base(command), "python")]
	return found, ok
}

// isShell reports whether arg names a shell. It matches /usr/bin/env, but not a folder such as /srv/env.
func isShell(arg string) bool {
	name := filepath.Base(arg)
	return slices.Contains(shells, name) && (name == arg || filepath.Base(filepath.Dir(arg)) == "bin")
}

// CheckCommand accepts only a known launcher that runs a file or a package, so that anyone who
// reads the definition can see what runs. Limiting what that code can do is the sandbox's job.
func (Runner) CheckCommand(command string, args []string) error {
	launcher, known := findLauncher(command)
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

// checkArgs checks the arguments up to the file or package. Later arguments belong to the server. A
// word after an unknown flag may be that flag's value, so checking continues past it.
func (l launcher) checkArgs(args []string) error {
	mayBeValue := false
	for i, arg := range args {
		inner, nested := findLauncher(arg)
		switch firstLine, _, _ := strings.Cut(arg, "\n"); {
		case l.inline.MatchString(firstLine), isShell(arg):
			flag, _, _ := strings.Cut(firstLine, "=")
			return fault.Invalid("the argument %.20q is not allowed, because it runs code that is given inline; name a file or a package", flag)
		case strings.HasPrefix(arg, "-"):
			mayBeValue = !strings.Contains(arg, "=") && !slices.Contains(flagsBeforeProgram, arg)
		case nested:
			return inner.checkArgs(args[i+1:])
		case mayBeValue, slices.Contains(l.subcommands, arg):
			mayBeValue = false
		default:
			return nil
		}
	}
	return nil
}

// refusedKeys matches, in upper case, the variables that load code or that change where a program
// gets its code, settings or trusted certificates.
var refusedKeys = regexp.MustCompile(`^(` + strings.Join(strings.Fields(`
	LD_.* DYLD_.* GLIBC_.* MALLOC_.* GCONV_PATH LOCPATH NLSPATH
	PATH PATHEXT HOME USERPROFILE TMPDIR TMP TEMP XDG_.* PREFIX DESTDIR
	SHELL COMSPEC SHELLOPTS BASHOPTS BASH_.* ENV IFS CDPATH PS4 PROMPT_COMMAND ZDOTDIR
	EDITOR VISUAL PAGER BROWSER SSH_ASKPASS.* CC CXX CFLAGS LDFLAGS MAKEFLAGS
	NODE_.* NPM_CONFIG_.* NPM_EXECPATH NPM_NODE_EXECPATH YARN_.* PNPM_.* COREPACK_.* BUN_.* DENO_.* JSR_URL ELECTRON_.* ESBUILD_.* TS_NODE_.*
	PYTHON.* __PYVENV_.* VIRTUAL_ENV.* PYENV_.* CONDA_.* UV UV_.* PIP_.* PIPX_.* POETRY_.*
	_?JAVA_.* JDK_.* CLASSPATH MAVEN_.* GRADLE_.*
	RUBY(OPT|LIB|PATH|SHELL|GEMS_.*|_.*) GEM_.* GEMRC BUNDLE_.* BUNDLER_.* PERL(5.*|LIB|IO.*|_.*) PHPRC PHP_INI_.* COMPOSER(_.*)? LUA_.*
	DOTNET_.* CORECLR_.* COR_.* COMPLUS_.* NUGET_.* CARGO_.* RUSTC.* RUSTFLAGS RUSTUP_.*
	GO(FLAGS|PROXY|ROOT|PATH|ENV|TOOLCHAIN|INSECURE|SUMDB|NOSUM.*|PRIVATE|MODCACHE|CACHE.*) CGO_.*
	GIT_.*
	(.*_)?PROXY GLOBAL_AGENT_.* HOSTALIASES LOCALDOMAIN RES_OPTIONS RESOLV_.*
	SSL_CERT_.* SSLKEYLOGFILE OPENSSL_.* CURL_.* WGETRC .*_CA_BUNDLE .*_CA_CERTS .*_SSL_CERT_FILE GRPC_DEFAULT_SSL_.*`), "|") + `)$`)

// harmlessKeys are safe exceptions to refusedKeys that servers' setup instructions often use.
var harmlessKeys = []string{"NODE_ENV", "NODE_NO_WARNINGS", "PYTHONUNBUFFERED", "PYTHONIOENCODING", "PYTHONUTF8", "PYTHONDONTWRITEBYTECODE"}

var keyPattern = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

// CheckEnvKey refuses a variable that would let whoever sets it run their own code or redirect the process.
func (Runner) CheckEnvKey(key string) error {
	upper := strings.ToUpper(key)
	switch {
	case !keyPattern.MatchString(key):
		return fault.Invalid("the env key %.100q is not the name of a variable", key)
	case refusedKeys.MatchString(upper) && !slices.Contains(harmlessKeys, upper):
		return fault.Invalid("the env key %.100q is not allowed, because it can load code or redirect the process; only a server in the config file may set it", key)
	}
	return nil
}
