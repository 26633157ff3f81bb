package template

import (
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
)

// filters are what a placeholder asks for after its field's name.
type filters struct {
	json bool // the cell is one JSON value
	null bool // an empty cell is null
}

// readings lists the ways to part a placeholder into a name and filters, the
// longest name first, so that a column that is really called "a|json" wins.
func readings(placeholder string) (names input.Names, asked []filters) {
	var current filters
	for {
		names, asked = append(names, placeholder), append(asked, current)
		bar := strings.LastIndexByte(placeholder, '|')
		switch filter := strings.ToLower(strings.TrimSpace(placeholder[bar+1:])); {
		case bar > 0 && filter == "json":
			current.json = true
		case bar > 0 && filter == "null":
			current.null = true
		default:
			return names, asked
		}
		placeholder = strings.TrimSpace(placeholder[:bar])
	}
}

func isEmpty(value input.Value) bool {
	return strings.TrimSpace(value.Text) == "" || string(value.JSON) == "null"
}
