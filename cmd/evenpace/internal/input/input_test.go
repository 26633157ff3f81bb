package input

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func readAll(file io.Reader, options Options) (rows []string, lines []int, faults []string) {
	for row, err := range Rows(file, options) {
		if err != nil {
			faults = append(faults, err.Error())
			continue
		}
		rows, lines = append(rows, string(row.JSON())), append(lines, row.Line)
	}
	return rows, lines, faults
}

func utf16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		first, second = `{"id":"007","name":"Café","sum":"1,50"}`, `{"id":"8","name":"a \"b\"","sum":"2,00"}`
		header, body  = "id,name,sum\n", "007,Café,\"1,50\"\n8,\"a \"\"b\"\"\",\"2,00\"\n"
		clean         = header + body
		semicolons    = "id;name;sum\n007;Café;1,50\n8;\"a \"\"b\"\"\";2,00\n"
	)
	for name, file := range map[string]struct {
		text    string
		options Options
	}{
		"clean":               {text: clean},
		"byte-order mark":     {text: "\ufeff" + clean},
		"UTF-16 LE":           {text: utf16(t, unicode.LittleEndian, unicode.UseBOM, clean)},
		"UTF-16 BE":           {text: utf16(t, unicode.BigEndian, unicode.UseBOM, clean)},
		"UTF-16 with no mark": {utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, clean), Options{Encoding: "utf-16le"}},
		"Windows-1252":        {strings.ReplaceAll(clean, "é", "\xe9"), Options{Encoding: "windows-1252"}},
		"CRLF":                {text: strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":                  {text: strings.ReplaceAll(clean, "\n", "\r")},
		"no last line end":    {text: strings.TrimSpace(clean)},
		"semicolons":          {text: semicolons},
		"tabs":                {text: strings.ReplaceAll(semicolons, ";", "\t")},
		"sep line":            {text: "sep=;\n" + semicolons},
		"blank rows":          {text: "\n,,\n" + header + "\n  \n,,\n" + body + ",,\n\n"},
		"title":               {text: "March payments\n" + clean},
		"padded title":        {text: "March payments,,\n,,\n" + clean},
		"title with a quote":  {text: "The 5\" run\n" + clean},
		"title block":         {text: "Payments\nExported,yesterday\n\n" + clean},
		"title, named column": {"Payments, March, final\n" + semicolons, Options{Columns: []Names{{"id|null", " ID"}}}},
		"title, header line":  {"a,b,c\n" + clean, Options{HeaderLine: 2}},
		"spaces in header":    {text: " id ,name , sum\n" + body},
		"space after commas":  {text: "id, name, sum\n007, Café, \"1,50\"\n8, \"a \"\"b\"\"\", \"2,00\"\n"},
		"empty last column":   {text: strings.ReplaceAll(clean, "\n", ",\n")},
		"JSON Lines":          {text: first + "\n" + second + "\n"},
		"untidy JSON Lines":   {text: "\ufeff\r\n " + first + " \r\n\r\n\ufeff" + second},
		"JSON array":          {text: "[" + first + "," + second + "]"},
		"array named .jsonl":  {"[\n" + first + ",\n" + second + "\n]", Options{FileName: "a.jsonl"}},
		"indented array":      {text: "[\r\n " + strings.ReplaceAll(first, `":`, `": `) + ",\r\n " + second + "\r\n]\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			rows, _, faults := readAll(iotest.OneByteReader(strings.NewReader(file.text)), file.options)
			assert.Empty(t, faults)
			assert.Equal(t, []string{first, second}, rows)
		})
	}
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	for _, file := range []struct {
		text, want string
		options    Options
	}{
		{text: "a,b\n1,x\n2,Caf\xe9\n", want: `^line 3: .*--encoding windows-1252`},
		{text: "\ufeffa,b\n1,Caf\xe9\n", want: `^line 2: .*--encoding`},
		{text: "a\x00,\x00b\x00", want: `^line 1: .*--encoding utf-16le`},
		{text: "\xff\xfea\x00\n\x00\x00\xd8b\x00", want: `^line 2: .*--encoding`},
		{text: strings.Repeat("{}\n", sampleSize) + "{\"a\":\"\xe9\"}\n", want: fmt.Sprintf(`^line %d: .*--encoding`, sampleSize+1)},
		{text: "a", options: Options{Encoding: "klingon"}, want: `--encoding "klingon"`},
		{text: "a,b\nx,y\nz\nv,w\n", want: `^line 3: the header on line 1 has 2 cells and this row has 1`},
		{text: "a,b\nx,y,z\nv,w\n", want: `^line 2: .*this row has 3`},
		{text: "Title\n\na,b\nx,\"y\nz,w\n", want: `^line 4: .*quote`},
		{text: "a,b\nx,\"y\nz,27\" w\nv,w\n", want: `^line 2: .*quote`},
		{text: "a,b\nx,\"y\" z\nv,\"w\"\n", want: `^line 2: .*quote`},
		{text: "a,b\nx,\"y", want: `^line 2: .*quote`},
		{text: "a,b\nx, \"y\"\n", want: `^line 2: a space stands before a quoted cell`},
		{text: "a,b\nx,y\n#later\nv,w\n", want: `^line 3: .*comment`},
		{text: "a,b\nx,y\n# sent once\nv,w\n", want: `^line 3: .*comment`},
		{text: "a,b\nx,y\n# the,\"old\" ones\nv,w\n", want: `^line 3: .*comment`},
		{text: "{}\n// later\n{}\n", want: `^line 2: .*comment`},
		{text: "[\n{},\n// later\n{}]", want: `^line 3: .*comment`},
		{text: "\n```csv\na,b\nx,y\n```\n", want: `^line 2: .*Markdown`},
		{text: "```json\n[{}]\n```\n", want: `^line 1: .*Markdown`},
		{text: "Your rows:\n```\na,b\nx,y\n```\n", want: `^line 5: .*Markdown`},
		{text: "a,,c\nx,y,z\n", want: `^line 2: column 2 has a value but no name`},
		{text: "a,a\nx,y\n", want: `^line 1: more than one column is named "a"`},
		{text: "a,b\nx,y\na,b\n", want: `^line 3: the header is repeated`},
		{text: "x,12.50\ny,13.00\n", want: `^line 1: "12.50" does not look like a column name`},
		{text: "Title\n\nid\nx\n", want: `^line 1: .*--header-line`},
		{text: "a;b,c\nx;y,z\n", want: `^line 1: .*--delimiter`},
		{text: "a,b\nx,y\n", options: Options{Columns: []Names{{"id"}}}, want: `^line 1: there is no column "id"; found "a", "b"`},
		{text: "a,b\nx,y\n", options: Options{HeaderLine: 9}, want: `^line 9: .*--header-line`},
		{text: "{}\n\n{\"a\":}\n", want: `^line 3: not valid JSON`},
		{text: "{}\n12\n", want: `^line 2: a row must be a JSON object or array`},
		{text: "[\n{},\n{\n\"a\": oops\n}\n]", want: `^line 4: not valid JSON`},
		{text: "[\n{},\n{}", want: `^line 3: .*(ends before|unexpected end)`},
		{text: "[1]\n", want: `^line 1: a row must be`},
		{text: "[{}]\n[{}]\n", want: `^line 2: .*--format jsonl`},
	} {
		_, _, faults := readAll(strings.NewReader(file.text), file.options)
		if assert.Len(t, faults, 1, "%.40q", file.text) {
			assert.Regexp(t, file.want, faults[0])
		}
	}
}

func TestTotalsUnitsAndNotesAreNotSentUnasked(t *testing.T) {
	const header, data = "id,name,sum,memo\n", "a,x,1,m\nb,y,2,\nc,z,3,m\n"
	for text, line := range map[string]int{
		header + data + "Total,,6,\n":              5,
		header + "Subtotal:,,$1,\n" + data:         2,
		header + data + ",,6,\n":                   5,
		header + data + "Exported by finance,,,\n": 5,
		header + ",,EUR,\n" + data:                 2,
	} {
		_, _, faults := readAll(strings.NewReader(text), Options{})
		require.Len(t, faults, 1, text)
		assert.Regexp(t, fmt.Sprintf("^line %d: .*--all-rows", line), faults[0])

		rows, _, faults := readAll(strings.NewReader(text), Options{AllRows: true})
		assert.Empty(t, faults)
		assert.Len(t, rows, 4)
	}
	for _, last := range []string{"Total,fuel,4,m\n", "d,Total,4,\n", "d,,4,\n"} {
		_, _, faults := readAll(strings.NewReader(header+data+last), Options{})
		assert.Empty(t, faults, last)
	}
}

func TestAQuoteInsideACellIsText(t *testing.T) {
	const text = "size,name\n27\",Screen 27\" black\n\n\"a\n\"\"b\"\"\",say \"hi\"\nNo 12,\"\"\n"
	for _, delimiter := range []string{",", "\t", ", "} {
		rows, _, faults := readAll(strings.NewReader(strings.ReplaceAll(text, ",", delimiter)), Options{})
		assert.Empty(t, faults)
		assert.Equal(t, []string{
			`{"size":"27\"","name":"Screen 27\" black"}`, `{"size":"a\n\"b\"","name":"say \"hi\""}`, `{"size":"No 12","name":""}`,
		}, rows)
	}
}

// encoding/csv in its strict mode is the reference for what was accepted before bare quotes were.
func TestWellQuotedFilesAreReadAsTheStandardSays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := "a,b\n"
		for range random.IntN(9) {
			text += []string{`"`, `""`, ",", "x", "\n"}[random.IntN(5)]
		}
		_, strict := csv.NewReader(strings.NewReader(text)).ReadAll()
		_, _, faults := readAll(strings.NewReader(text), Options{HeaderLine: 1, Delimiter: ',', AllRows: true})
		if strict == nil {
			require.Empty(t, faults, "%q", text)
		} else if errors.Is(strict, csv.ErrQuote) {
			require.NotEmpty(t, faults, "%q", text)
		}
	}
}

func TestLinesAreCounted(t *testing.T) {
	for text, want := range map[string][]int{
		"Title\n\na,b\nx,\"two\nlines\"\n\ny,z\n": {4, 7},
		"\n{}\n\n{}":                   {2, 4},
		"\n[\n{\n\"a\":1\n},\n\n{}\n]": {3, 7},
	} {
		_, lines, faults := readAll(strings.NewReader(text), Options{})
		assert.Empty(t, faults)
		assert.Equal(t, want, lines)
	}
}

func TestJSONLinesKeepTheirBytes(t *testing.T) {
	const line = `{ "b": 1.10, "a": "\u00e9<", "b": 12345678901234567890 }`
	rows, _, _ := readAll(strings.NewReader(line+"\n[1, 2]\n"), Options{})
	assert.Equal(t, []string{line, "[1, 2]"}, rows)
}

func TestEmptyFilesHaveNoRows(t *testing.T) {
	for _, text := range []string{"", "\n\n", ",,\n", "a,b\n", "[]"} {
		rows, _, faults := readAll(strings.NewReader(text), Options{})
		assert.Empty(t, rows)
		assert.Empty(t, faults)
	}
}

type endless struct{ served int }

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	e.served += len(p)
	return len(p), nil
}

func TestARunawayRowIsRefusedQuickly(t *testing.T) {
	for _, start := range []string{"{}\n{\"a\":\"", "[{},\n{\"a\":\"", "a,b\nx,\""} {
		rest := &endless{}
		_, _, faults := readAll(io.MultiReader(strings.NewReader(start), rest), Options{})
		require.Len(t, faults, 1)
		assert.Contains(t, faults[0], "line 2: the row is larger than the limit of 4 MiB")
		assert.Less(t, rest.served, 2*MaxRow)
	}
}

func TestField(t *testing.T) {
	for row, err := range Rows(strings.NewReader(`{"Order ID":7,"n":"a","N":"b","user":{"name":"é"},"twice":1,"twice":2}`), Options{}) {
		require.NoError(t, err)
		for name, want := range map[string]string{" order  id": "7", "n": "a", "N": "b", "User.name": "é"} {
			value, err := row.Field(name)
			require.NoError(t, err)
			assert.Equal(t, want, value.Text)
		}
		_, err = row.Field("twice")
		assert.ErrorContains(t, err, "more than one field")
		_, err = row.Field("user.age")
		assert.ErrorContains(t, err, `there is no field "age"`)
	}
}

func TestMembersKeepTheirOrderAndTheirText(t *testing.T) {
	const row = `{ "\u00e9\"" : "\\" ,"b:,":[ {"c":"]}"} ],"a":-1.5e3,"a":null}`
	assert.Equal(t, []Member{{`é"`, []byte(`"\\"`)}, {"b:,", []byte(`[ {"c":"]}"} ]`)}, {"a", []byte("-1.5e3")}, {"a", []byte("null")}},
		objectOf([]byte(row)).members)
}
