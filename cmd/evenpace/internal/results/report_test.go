package results

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
)

// reportOf gives every row of a file the same result.
func reportOf(t *testing.T, file string, options input.Options, result batch.Result, picks ...string) string {
	var columns Columns
	for row := range input.Rows(strings.NewReader(file), options) {
		require.NoError(t, columns.Add(row))
	}
	path := filepath.Join(t.TempDir(), "report.csv")
	report := NewReport(path, &columns, picks...)
	for row := range input.Rows(strings.NewReader(file), options) {
		report.Write(row, result)
	}
	require.NoError(t, report.Close(nil))
	ours, err := IsReport(path)
	require.NoError(t, err)
	require.True(t, ours)
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(written)
}

func TestTheReportsColumns(t *testing.T) {
	done := batch.Result{Outcome: batch.Done}
	for file, want := range map[string]string{
		"Status\nx\n":              "Status,outcome,evenpace_status,message\nx,done,,\n",
		"=ref\nx\n":                "'=ref,outcome,status,message\nx,done,,\n",
		"réf\nx\n":                 "\uFEFFréf,outcome,status,message\nx,done,,\n",
		",tel,tel\nx,y,z\n":        ",tel,tel,outcome,status,message\nx,y,z,done,,\n",
		"a,b\nx\n":                 "a,b,outcome,status,message\nx,,done,,\n",
		"{\"a\":1}\n{\"b\":2}\n{,": "a,b,row,outcome,status,message\n1,,,done,,\n,2,,done,,\n,,\"{,\",done,,\n",
	} {
		assert.Equal(t, want, reportOf(t, file, input.Options{OnlyColumns: true}, done))
	}
}

func TestACredentialIsNotCopiedToTheReport(t *testing.T) {
	for file, field := range map[string]string{
		"ref,Key\nx,hunter2\nhunter2\n": "key", `{"ref":"x","auth":{"key":"hunter2"}}` + "\n" + `{"hunter2`: "auth.key",
	} {
		report := reportOf(t, file, input.Options{Credentials: []input.Names{{field}}}, batch.Result{})
		assert.Contains(t, report, "x,***")
		assert.NotContains(t, report, "hunter2")
	}
}

func TestAReportIsInputForTheNextJob(t *testing.T) {
	report := reportOf(t, "id,to\nx,+15550100\n", input.Options{}, batch.Result{
		Outcome: batch.Done, Status: 201, Reason: "odd\x00\xff;=1",
		Picks: map[string]json.RawMessage{"id": []byte("12345678901234567890"), "text": []byte(`"- a\n- b"`), "none": []byte("null")},
	}, "id", "text", "none")
	var rows []string
	for row, err := range input.Rows(strings.NewReader(report), input.Options{}) {
		require.NoError(t, err)
		rows = append(rows, string(row.JSON()))
	}
	assert.Equal(t, []string{`{"id":"x","to":"+15550100","evenpace_id":"12345678901234567890","text":"- a\n- b","none":"",` +
		`"outcome":"done","status":"201","message":"odd??;=1"}`}, rows)
}

func TestOnlyAReportMayBeReplacedByOne(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "\uFEFF\"ref\";outcome;status;message\r\n": true, "ref,status,message\n": false, "PK\x03\x04": false, doneA: false,
	} {
		ours, err := IsReport(saved(t, text))
		require.NoError(t, err)
		assert.Equal(t, want, ours, text)
	}
}
