// Package environ fills ${NAME} in a flag from the environment, which keeps a
// credential out of the process list.
package environ

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/evenpace-go/evenpace/internal/secret"
)

var (
	variable    = regexp.MustCompile(`\$\{(\w+)\}`)
	unbracedVar = regexp.MustCompile(`(?:^|[ =])\$([A-Z_][A-Z0-9_]*)$`)
)

// Escaped replaces each ${NAME} with its value, passed through escape.
func Escaped(text string, escape func(string) string) (expanded string, err error) {
	if name := unbracedVar.FindStringSubmatch(text); name != nil && os.Getenv(name[1]) != "" {
		return "", fmt.Errorf("write ${%s}, with braces", name[1])
	}
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		// A secret read from a file often ends with a line break.
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return escape(value)
	}), err
}

// Expand replaces each ${NAME} with its value.
func Expand(text string) (string, error) {
	return Escaped(text, func(value string) string { return value })
}

// Unexpand puts back, in text, the references that source made to the environment.
func Unexpand(text, source string) string {
	for _, reference := range variable.FindAllStringSubmatch(source, -1) {
		if value := strings.TrimSpace(os.Getenv(reference[1])); value != "" {
			text = strings.Replace(text, value, reference[0], 1)
		}
	}
	return text
}

// Reference returns the first ${NAME} in text, or nothing.
func Reference(text string) string { return variable.FindString(text) }

// Values returns those of all the variables in texts. Any in a header may be a credential.
func Values(texts ...string) []string { return valuesOf(texts, func(string) bool { return true }) }

// Secrets returns the values of the variables in texts that are named like
// credentials. In a URL the others are hosts, accounts and dates, and masking them would spoil responses.
func Secrets(texts ...string) []string { return valuesOf(texts, secret.VariableNamesCredential) }

func valuesOf(texts []string, wanted func(name string) bool) (values []string) {
	for _, reference := range variable.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		if name := reference[1]; wanted(name) {
			values = append(values, strings.TrimSpace(os.Getenv(name)))
		}
	}
	return values
}
