package request

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type job struct {
	file, url, body string
	form            bool
	header          string
}

// build returns each row's body, or the first error.
func (j job) build() (bodies []string, layout string, err error) {
	options := Options{URL: cmp.Or(j.url, "https://api.test/v1"), Method: "POST"}
	if j.body != "" {
		options.Body = &j.body
	}
	if j.form {
		options.Headers = []string{"content-type: Application/X-WWW-Form-Urlencoded; charset=utf-8"}
	}
	if j.header != "" {
		options.Headers = []string{j.header}
	}
	recipe, err := NewRecipe(options)
	if err != nil {
		return nil, "", err
	}
	for entry, err := range recipe.Rows(strings.NewReader(j.file), func(found string) { layout = found }) {
		if err != nil {
			return nil, "", err
		}
		body, err := recipe.wireBody(entry.Item.Body)
		if err != nil {
			return nil, "", err
		}
		bodies = append(bodies, string(body))
	}
	return bodies, layout, nil
}

const message = "phone,words\n+15550199,Fish & chips: 2+2=4 \n"

func TestBodies(t *testing.T) {
	const encoded = "phone=%2B15550199&words=Fish+%26+chips%3A+2%2B2%3D4+"
	for name, c := range map[string]struct {
		job
		want string
	}{
		"a row as a form":           {job{file: message, form: true}, encoded},
		"a form's template":         {job{file: message, form: true, body: "phone={{phone}}&words={{words}}"}, encoded},
		"a JSON template as a form": {job{file: message, form: true, body: `{"phone":"{{phone}}","words":"{{words}}"}`}, encoded},
		"a form's own text":         {job{file: "k\na=b\n", form: true, body: "{{k}}=1&m[x]=é; %2B"}, "a%3Db=1&m[x]=%C3%A9%3B%20%2B"},
		"JSON in a form's field":    {job{file: `{"b":[1]}`, form: true, body: "blocks={{b|json}}"}, "blocks=%5B1%5D"},
		"an envelope as a form":     {job{file: `{"custom_id":"a","body":{"n":1.50}}`, form: true}, "n=1.50"},
		"a nested form": {
			job{file: `{"z":true,"gone":null,"a":[{"p":12345678901234567890},"x"]}`, form: true},
			"z=true&a%5B0%5D%5Bp%5D=12345678901234567890&a%5B1%5D=x",
		},
		"a JSON cell":        {job{file: "id,tags\na,\"[\"\"x\"\", {}]\"\nb,7\n", body: `{"t":{{tags|json}}}`}, `{"t":["x",{}]} {"t":7}`},
		"an empty number":    {job{file: "id,n\na, \nb,7\n", body: `{"n":{{ N | null }}}`}, `{"n":null} {"n":7}`},
		"an empty text":      {job{file: "id,n\na,\nb,7\n", body: `["{{n|null}}","{{n}}"]`}, `[null,""] ["7","7"]`},
		"both filters":       {job{file: "id,n\na,\nb,[]\n", body: `[{{n|json|null}},{{n|null|json}}]`}, `[null,null] [[],[]]`},
		"a JSON row's null":  {job{file: `{"a":null,"b":""}`, body: `["{{a|null}}",{{b|null}}]`}, `[null,null]`},
		"a column with bars": {job{file: "n,n|json\n1,x\n", body: `["{{n|json}}","<{{n|json}}>",{{n|null}}]`}, `["x","<x>",1]`},
		"a member with bars": {job{file: `{"n":1,"n|null":""}`, body: `[{{n|null}}]`}, `[""]`},
		"an escaped quote":   {job{file: "n\nx\n", body: `["\"{{n}}","{{n}}\"","{{n}}{{n}}"]`}, `["\"x","x\"","xx"]`},
	} {
		bodies, _, err := c.build()
		assert.NoError(t, err, name)
		assert.Equal(t, c.want, strings.Join(bodies, " "), name)
	}
}

func TestErrorsSayHowToAsk(t *testing.T) {
	large := `{"n":"` + strings.Repeat("x", 1<<20) + `"}`
	for want, j := range map[string]job{
		"add |json to the placeholder":   {file: "id,n\na,[1]\n", body: `{"n":{{n}}}`},
		"add |null to the placeholder":   {file: "id,n\na,\n", body: `{"n":{{n|json}}}`},
		"is not one JSON value:":         {file: "id;n\na;[1],\"admin\":true\n", body: `{"n":{{n|json}}}`},
		"text needs double quotes":       {file: "id,n\na,SE\n", body: `{"n":{{n|json}}}`},
		"may have rounded":               {file: "id,n\na,1.23457E+15\n", body: `{"n":{{n|json}}}`},
		"line 2: \"n\" is \"1.2E+11\"":   {file: "id,n\na,1.2E+11\n", url: "https://api.test/{{n}}", body: "{}"},
		"could mean 1250":                {file: "n\tfee\n1.250\t0,50\n", body: `[{{n}}]`},
		"${K} is not taken from the env": {file: message, body: `{"key":"${K}"}`},
		"cannot be multipart/form-data":  {file: message, header: "Content-Type: multipart/form-data"},
		"{{k}} holds a control":          {file: `{"k":"a\nb"}`, header: "X-Key: {{k}}"},
		"remove the quotes":              {file: "id,n\na,[1]\n", body: `{"n":"{{n|json}}"}`},
		"in the middle of a string":      {file: "id,n\na,\n", body: `{"n":"a{{n|null}}"}`},
		"belong in --body":               {file: "id,n\na,\n", url: "https://api.test/?n={{n|null}}"},
		`there is no column "m"`:         {file: "id,n\na,\n", body: `[{{m|null}}]`},
		"to send a form, add -H":         {file: message, body: "to={{phone}}"},
		"write %2B for a plus sign":      {file: message, form: true, body: "from=+1555&to={{phone}}"},
		"write %25":                      {file: message, form: true, body: "off=5%{{phone}}"},
		"cannot be null in a form":       {file: message, form: true, body: "to={{phone|null}}"},
		"made from a JSON object":        {file: "[[1]]", form: true},
		"limit of 16 levels":             {file: `{"a":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + "}", form: true},
		"form is larger than":            {file: `{"` + strings.Repeat("n", 1<<20) + `":[` + strings.Repeat("null,", 300) + "1]}", form: true},
		"body is larger than":            {file: large, body: "[" + strings.Repeat("{{n}},", 300) + "1]"},
		"URL is longer than":             {file: large, url: "https://api.test/" + strings.Repeat("{{n}}", 300)},
	} {
		_, _, err := j.build()
		assert.ErrorContains(t, err, want)
	}
}

func TestEscapeCodesFromTheFileAreShownAsText(t *testing.T) {
	envelopes := true
	recipe, err := NewRecipe(Options{URL: "https://api.test/v1", Method: "POST", Envelopes: &envelopes})
	require.NoError(t, err)
	var faults string
	for _, err := range recipe.Rows(strings.NewReader(`{"\u001b[2J":1}`+"\n"+`{"url":"//\u009bx/"}`), nil) {
		require.Error(t, err)
		faults += err.Error()
	}
	assert.Contains(t, faults, `\x1b[2j`)
	assert.NotRegexp(t, "[\x1b\u009b]", faults)
}

func TestAWrappedRowIsSentWholeWithAHint(t *testing.T) {
	const row = `{"custom_id":"r1","params":{"max_tokens":5}}`
	bodies, layout, err := job{file: row}.build()
	require.NoError(t, err)
	assert.Equal(t, []string{row}, bodies)
	assert.Contains(t, layout, "--id custom_id --body '{{params}}'")

	bodies, layout, err = job{file: row, body: "{{params}}"}.build()
	require.NoError(t, err)
	assert.Equal(t, []string{`{"max_tokens":5}`}, bodies)
	assert.Equal(t, "JSON Lines", layout)
}

func TestAFaultOfOneRowComesWithTheRow(t *testing.T) {
	body := `{"n":{{n}}}`
	recipe, err := NewRecipe(Options{URL: "https://api.test", Method: "POST", ID: "id", Body: &body})
	require.NoError(t, err)
	for file, want := range map[string]string{
		"id,n\na,1\nb,x\nc\nd,4\ne,5\nf,6\n,7\n":        "2:a 3:b! 4:! 5:d 6:e 7:f 8:!",
		`{"id":"a"}` + "\n{oops\n" + `{"id":"c","n":3}`: "1:a! 2:! 3:c",
		"id,n\na,1\nb,\"2\nc,3\n":                       "2:a fatal",
	} {
		var got []string
		for entry, err := range recipe.Rows(strings.NewReader(file), nil) {
			switch row := fmt.Sprint(entry.Item.Line, ":", entry.Item.ID); {
			case err == nil:
				got = append(got, row)
			case entry.Row != nil:
				assert.ErrorContains(t, err, fmt.Sprint("line ", entry.Item.Line))
				got = append(got, row+"!")
			default:
				got = append(got, "fatal")
			}
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

func TestAFieldThatIsSentAsACredentialIsNotShown(t *testing.T) {
	recipe, err := NewRecipe(Options{
		URL: "https://api.test?api_key={{a}}&q={{q}}", Method: "POST", ID: "id",
		Headers: []string{"X-Acme-Key: {{b}}", "X-Request-Key: {{id}}"},
	})
	require.NoError(t, err)
	for entry, err := range recipe.Rows(strings.NewReader("id,a,b,q\nx,hunter2-a,hunter2-b,y\n"), nil) {
		require.NoError(t, err)
		_, cells := entry.Row.Columns()
		assert.Equal(t, []string{"x", "***", "***", "y"}, cells)
		assert.NotContains(t, recipe.Describe(entry.Item, false), "hunter2")
	}
}

func TestAnEnvelopeKeepsAnEscapedSlash(t *testing.T) {
	address, err := resolve(&url.URL{Scheme: "https", Host: "api.test"}, "/a|b%2Fc")
	require.NoError(t, err)
	assert.Equal(t, "https://api.test/a%7Cb%2Fc", address)
}
