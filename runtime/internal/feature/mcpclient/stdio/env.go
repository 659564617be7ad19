package stdio

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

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

// CheckEnvKey refuses a variable that would let whoever sets it run code of their own.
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
