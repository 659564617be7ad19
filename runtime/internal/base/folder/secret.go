package folder

import "regexp"

var (
	secretName = regexp.MustCompile(`(?i)^(.*\.(env|pem|key|ppk|tfstate|tfvars)|\.env(\..*)?|id_(rsa|dsa|ecdsa|ed25519)|` +
		`credentials|(credentials|secrets?)\.(json|ya?ml|toml|ini)|gateway-token|encryption-key|quickstart-key)$`)
	privateKey = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/=:, -]{20}`)
	deweeKey   = regexp.MustCompile(`goclaw_(?:[a-z]{2}_)?[0-9a-f]{32}`)
)

// IsSecretName reports whether a file of this name usually holds a credential.
func IsSecretName(name string) bool { return secretName.MatchString(name) }

// ContainsSecret reports whether a file holds a private key or a Dewee API key.
func ContainsSecret(content []byte) bool { return privateKey.Match(content) || deweeKey.Match(content) }
