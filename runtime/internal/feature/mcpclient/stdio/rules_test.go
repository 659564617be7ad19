package stdio

import (
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

func TestCommands(t *testing.T) {
	check := func(line string) error {
		words := strings.Split(line, "|")
		return Runner{}.CheckCommand(words[0], words[1:])
	}
	for _, line := range []string{
		"npx|-y|@modelcontextprotocol/server-everything", "npx|-y|some-server|-e|prod|-c|config.json", "npx|-p|tools|serve",
		"node|/srv/index.js|-p|3000", "node|--enable-source-maps|/srv/index.js", "/opt/my tools/bin/node|a.js",
		"python3.13|-u|-m|server|-c|x", "/srv/.venv/bin/python|/srv/main.py", "uvx|mcp-server-git|-r|/repo",
		"uv|--directory|/srv|run|main.py", "uv|--directory|/srv/env|run|main.py", "node|/srv/dash", "deno|run|-A|main.ts|eval", "java|-jar|/srv/a.jar",
	} {
		if err := check(line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	for _, line := range []string{
		"", "sh|-c|x", "/bin/bash", "docker|run|x", "curl", "NODE", "nodejs2", "./node", "bin/node", "/usr/../tmp/node", "node;id", "npx -y server", "sh -c /usr/bin/node",
		"node|-e|x", "node|--eval=x\ny", "node|-pe|x", "node|--title|t|-e|x", "node|-r|./x.js|a.js", "node|--import=data:text/javascript,x",
		"python3|-c|x", "python|-Ic|x", "python|-cx", "python|-W|ignore|-c|x", "npx|-c|x", "npx|-yc|x", "npx|--call=x", "npx|-y|node|-e|x",
		"npm|exec|--|sh|-c|x", "uv|run|/usr/bin/env|x", "uv|run|/bin/./sh|-c|x", "uv|run|python|-c|x", "uvx|--from|a|python|-c|x", "deno|eval|x", "deno|run|data:,x", "bun|-e|x", "ruby|-we|x", "php|-r|x",
	} {
		if err := check(line); !fault.Is(err, fault.KindInvalid) {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestEnvKeys(t *testing.T) {
	for key := range strings.FieldsSeq(`API_KEY GITHUB_TOKEN GITLAB_URL GOOGLE_API_KEY NODE_ENV PYTHONUNBUFFERED MEMORY_FILE_PATH
		LDAP_URL PIPEDRIVE_TOKEN PERPLEXITY_API_KEY HOME_ASSISTANT_URL ENVIRONMENT NPM_TOKEN GEMINI_API_KEY`) {
		if err := (Runner{}).CheckEnvKey(key); err != nil {
			t.Error(err)
		}
	}
	refused := strings.Fields(`NODE_OPTIONS NODE_PATH NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES
		PYTHONPATH PYTHONSTARTUP PYTHONWARNINGS PATH HOME JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
		SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE UV_INDEX_URL PIP_ANYTHING GIT_SSH_COMMAND NPM_CONFIG_REGISTRY BASH_ENV RUBYOPT PERL5OPT
		DOTNET_STARTUP_HOOKS OPENSSL_CONF PATH=/tmp:X 1A`)
	for _, key := range append(refused, "", " PATH", "PATH\n", "ＰATH") {
		for _, spelled := range []string{key, strings.ToLower(key)} {
			if err := (Runner{}).CheckEnvKey(spelled); !fault.Is(err, fault.KindInvalid) {
				t.Errorf("%q: %v", spelled, err)
			}
		}
	}
}
