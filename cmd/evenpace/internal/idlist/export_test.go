package idlist

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func columnsOf(export string) (map[string][]string, error) {
	columns := map[string][]string{}
	for cell, err := range Cells(strings.NewReader(export), "export") {
		if err != nil {
			return nil, err
		}
		columns[cell.Column] = append(columns[cell.Column], cell.Text)
	}
	return columns, nil
}

func TestOneColumnOfAnExportHoldsItsIDs(t *testing.T) {
	const long = "12345678901234567890"
	for export, column := range map[string]string{
		"ref\r\n+7\r\n" + long + "\r\n":                                        WholeLine,
		"\ufeff\"+7\"\r\"" + long + "\"":                                       WholeLine,
		"n,ref\n\"a,\nb\",+7\n27\" x,\"" + long + "\"\n":                       "column 2",
		"March, all\n\nsum;ref;by\n1,50;+7;Jos\xe9\n2,00;" + long + ";Li\n":    "column 2",
		"sep=;\nref;n\n'+7;1\n=\"" + long + "\";2\n":                           "column 1",
		"n\tref\n\t+7\n1\t" + long + "\n":                                      "column 2",
		" n | ref\n---+----\n 1 | +7\n 2 | " + long + "\n(2 rows)\n":           "column 2",
		`["+7",` + long + `]`:                                                  "the array",
		`[[1,"+7"],[2,` + long + `]]`:                                          "2",
		`{"data":[{"ref":"+7"}]}` + "\r\n" + `{"data":[{"ref":` + long + `}]}`: "data.ref",
	} {
		columns, err := columnsOf(export)
		require.NoError(t, err, export)
		assert.Subset(t, columns[column], []string{"+7", long}, export)
	}
	columns, err := columnsOf("Doe, Jo\nLi\nRoe, Al\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"Doe, Jo", "Li", "Roe, Al"}, columns[WholeLine])
}

func TestAnExportThatCouldHideAnIDIsRefused(t *testing.T) {
	for export, want := range map[string]string{
		"by,ref\nJo,a\nLi, Inc,b\nAl,c\n": "export: line 3: this row has 3 cells",
		"by,ref\n\"Jo,a\nLi,b\n":          "export: line 2: a cell begins with a quote",
		"[\n{\"ref\":\"a\"},\n{\"ref\":":  "export: line 3: the file ends",
		"{\"ref\":\"a\"}\n{\"ref\" 1}":    "export: line 2: not valid JSON",
		"```json\n[\"a\",\"b\"]\n```":     "export: line 1: this line is a Markdown code fence",
		"{\"a\":1}\n// page 2\n{\"a\":2}": "export: line 2: this line looks like a comment",
		strings.Repeat("[", 200):          "nested deeper",
		"\x1f\x8b\x08\x00":                "gzip",
	} {
		_, err := columnsOf(export)
		assert.ErrorContains(t, err, want)
	}
	for _, text := range []string{"caf\ufffd", "1.23457E+19"} {
		assert.ErrorContains(t, Cell{Text: text, Line: 4}.Spoilt(), "line 4")
	}
}
