package input

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func flagged(t *testing.T, args string) (o Options) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.Register(flags)
	require.NoError(t, flags.Parse(strings.Fields(args)))
	return o
}

func TestADoubtfulFileStopsAndAFlagLetsItThrough(t *testing.T) {
	for _, c := range []struct {
		text, fault, flags string
		rows               int
	}{
		{"jo@mail.test\nli@mail.test\n", `^line 1: .*--columns`, "--columns email", 2},
		{"Jo;inv-7\nLi;inv-12\n", `^line 1: "inv-7" .*--columns`, "--columns name,ref", 2},
		{"cus_8Fk20dLq1\ncus_Zx91mmB0a\n", `^line 1: .*--columns`, "--columns id", 2},
		{"Jo,2026-03-01\n", `^line 1: .*--columns`, "--columns name,day", 1},
		{"Jo,EUR\nLi,EUR\n", `^line 1: "EUR" .*--header-line 1`, "--header-line 1", 1},
		{"a,b,c\nx,y,z\nv,w\n", `^line 3: .*--short-rows`, "--short-rows", 2},
		{"ref,n\nx,1\n# y,2\n", `^line 3: .*comment.*--all-rows`, "--all-rows", 2},
		{"ref,n\nx,1\n#y,2\n", `^line 3: .*comment`, "--all-rows", 2},
		{"ref,n\nx,1\n// y,2\n", `^line 3: .*comment`, "--all-rows", 2},
		{"ref\nx\ny\n(2 rows)\n", `^line 4: .*--all-rows`, "--all-rows", 3},
		{"ref\n-----\nx\n", `^line 2: .*--all-rows`, "--all-rows", 2},
	} {
		_, _, faults := readAll(strings.NewReader(c.text), Options{})
		if assert.Len(t, faults, 1, c.text) {
			assert.Regexp(t, c.fault, faults[0])
		}
		rows, _, faults := readAll(strings.NewReader(c.text), flagged(t, c.flags))
		assert.Empty(t, faults, c.text)
		assert.Len(t, rows, c.rows, c.text)
	}
}

func TestWhatOnlyResemblesADoubtfulFileIsRead(t *testing.T) {
	for _, text := range []string{
		"order,n\n#1001,1\n#1002,2\n", "order,n\nx,1\n\"# y\",2\n", "line1,sha256\n12,ab34\n7,cd56\n", "@id,q1\nx,1\ny,2\n",
	} {
		rows, _, faults := readAll(strings.NewReader(text), Options{})
		assert.Empty(t, faults, text)
		assert.Len(t, rows, 2, text)
	}
}

func TestColumnsThatAreNotSentNeedNoName(t *testing.T) {
	only := Options{Columns: []Names{{"ref"}}, OnlyColumns: true}
	for _, text := range []string{",ref\n0,x\n", "ref,tel,tel\nx,1,2\n", "ref,n,\nx,1,note\n"} {
		_, lines, faults := readAll(strings.NewReader(text), only)
		assert.Empty(t, faults, text)
		assert.Equal(t, []int{2}, lines)
		_, _, faults = readAll(strings.NewReader(text), Options{})
		assert.Len(t, faults, 1, "the row is the body")
	}
	_, _, faults := readAll(strings.NewReader("ref,ref\nx,y\n"), only)
	assert.Equal(t, []string{`line 1: more than one column is named "ref"`}, faults)
}

func TestARoundedCellStopsOnlyARowThatSendsIt(t *testing.T) {
	for options, stops := range map[*Options]bool{
		{}: true, {AllRows: true}: false,
		{Columns: []Names{{"iban"}}, OnlyColumns: true}: true, {Columns: []Names{{"ref"}}, OnlyColumns: true}: false,
	} {
		for row, err := range Rows(strings.NewReader("ref,iban\nx,4.5E+15\n"), *options) {
			require.NoError(t, err)
			assert.Equal(t, stops, row.CheckDigits() != nil, options)
		}
	}
}

func TestADecimalCommaPutsThePointsOfAFileInDoubt(t *testing.T) {
	late := "n\tfee\n" + strings.Repeat("1\t2\n", sampleRows) + "1.250\t0,50\n"
	for text, want := range map[string]bool{"n\tfee\n1.250\t0,50\n": true, late: true, "n\tfee\n1.250\t1,000\n": false, "n;fee\n1.250;1\n": true} {
		var last Value
		for row, err := range Rows(strings.NewReader(text), Options{}) {
			require.NoError(t, err)
			last, _ = row.Field("n")
		}
		assert.Equal(t, want, last.DecimalComma, "%.30q", text)
	}
}

func TestAPackedFileIsNamedForWhatItIs(t *testing.T) {
	for start, want := range map[string]string{"\x1f\x8b\x08\x00": "gzip", "PK\x03\x04": "workbook"} {
		_, _, faults := readAll(strings.NewReader(start+"\x00\xff"), Options{})
		require.Len(t, faults, 1)
		assert.Contains(t, faults[0], want)
		assert.NotContains(t, faults[0], "encoding")
	}
}

func TestFindingEveryFieldOfAWideRowCostsNoMoreThanItsWidth(t *testing.T) {
	cost := func(fields int) float64 {
		var members []string
		for i := range fields {
			members = append(members, fmt.Sprintf(`"f%d":%d`, i, i))
		}
		object := "{" + strings.Join(members, ",") + "}"
		return testing.AllocsPerRun(1, func() {
			for row := range Rows(strings.NewReader(`{"in":`+object+`}`), Options{}) {
				for i := range fields {
					value, err := row.Field(fmt.Sprint("in.F", i))
					require.NoError(t, err)
					require.Equal(t, fmt.Sprint(i), value.Text)
				}
			}
		})
	}
	assert.Less(t, cost(3000), 15*cost(300))
}

func TestAnEscapedCellIsTextAndComesBackWhole(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+15550100": "'+15550100", "  @x": "'  @x", "＝1": "'＝1", "\tx": "'\tx", "'=1": "''=1",
		"bad;=1+1;x": "bad;'=1+1;x", "a\n-1+1": "a\n'-1+1", `a;"=1"`: `a;'"=1"`,
		"": "", "a=b": "a=b", "-12": "-12", "-1,234.50": "-1,234.50", "'quoted": "'quoted", "a;b": "a;b",
	} {
		assert.Equal(t, want, Escape(cell))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var cell string
		for range random.IntN(7) {
			cell += []string{"'", "=", "-", ";", "\t", "\n", " ", `"`, "1"}[random.IntN(9)]
		}
		require.Equal(t, cell, Unescape(Escape(cell)))
		require.NotRegexp(t, `(^|[;\t\n])[ "]*=`, Escape(cell))
	}
}

func TestOnlyAReportIsUnescaped(t *testing.T) {
	for header, want := range map[string]string{"to,outcome,evenpace_status,message": "+1", "to,Outcome,b,STATUS": "+1", "to,outcome,b,c": "'+1"} {
		rows, _, faults := readAll(strings.NewReader(header+"\n'+1,done,200,\n"), Options{})
		require.Empty(t, faults)
		assert.Contains(t, rows[0], `"to":"`+want+`"`)
	}
}

func TestInAReportOnlyARowWithNoOutcomeCanBeAStray(t *testing.T) {
	report := "id,a,b,c,outcome,status\n,,,,rejected,\n" + strings.Repeat("x,1,2,3,done,200\n", 3)
	_, _, faults := readAll(strings.NewReader(report), Options{})
	assert.Empty(t, faults)
	_, _, faults = readAll(strings.NewReader(report+",3,6,9,,\n"), Options{})
	assert.Len(t, faults, 1)
}
