package secret

import "strings"

// credentialNames is the one list of what credentials are called.
var credentialNames = []struct {
	word string
	// identifies says that a header whose name ends in the word tells one
	// caller from another. Fleets name their scopes by a hash of those headers,
	// so marking another word would part them from their stored state.
	identifies bool
}{
	{"authorization", true}, {"api-key", true}, {"apikey", true}, {"api_key", true},
	{"api-token", true}, {"auth-token", true}, {"access-token", true}, {"noryo-key", true},
	{"auth", false}, {"token", false}, {"secret", false}, {"password", false}, {"cookie", false},
	{"signature", false}, {"access-key", false}, {"subscription-key", false},
}

var separators = strings.NewReplacer("-", "", "_", "")

// NamesCredential says whether a header or a query parameter usually holds one.
func NamesCredential(name string) bool {
	if Identifies(name) {
		return true
	}
	// A header such as X-Acme-Key is one. In a URL, where it would be order_key, a key is as often a record's.
	headerKey := hasSuffixFold(name, "-key")
	name = separators.Replace(strings.ToLower(name))
	if strings.Contains(name, "idempotency") || strings.HasSuffix(name, "author") {
		return false
	}
	for _, credential := range credentialNames {
		if strings.Contains(name, separators.Replace(credential.word)) {
			return true
		}
	}
	return headerKey || name == "key" || name == "sig"
}

// VariableNamesCredential is NamesCredential for an environment variable, where any key is one.
func VariableNamesCredential(name string) bool {
	return NamesCredential(name) || hasSuffixFold(name, "key")
}

// Identifies says whether a header holds the credential that a limit may be
// kept for. A signature or a cookie is secret too, but changes from call to call.
func Identifies(header string) bool {
	for _, credential := range credentialNames {
		if credential.identifies && hasSuffixFold(header, credential.word) {
			return true
		}
	}
	return false
}

func hasSuffixFold(text, suffix string) bool {
	return len(text) >= len(suffix) && strings.EqualFold(text[len(text)-len(suffix):], suffix)
}
