package results

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACellThatLooksLikeAFormulaStaysText(t *testing.T) {
	for _, cell := range []string{"=1+1", "+1", "-1+1", "@SUM(A1)", "  =1", "\n=1", "＝1", "\tx", "\rx"} {
		require.Equal(t, "'"+cell, asText(cell))
	}
	for _, cell := range []string{"", "a=b", "-12", "-1,234.50", "'quoted"} {
		require.Equal(t, cell, asText(cell))
	}
}

func TestTheReportsHeading(t *testing.T) {
	for column, want := range map[string]string{
		"ref":    "ref,outcome,status,message\n",
		"Status": "Status,outcome,evenpace_status,message\n",
		"=ref":   "'=ref,outcome,status,message\n",
		"réf":    "\uFEFFréf,outcome,status,message\n",
	} {
		path := filepath.Join(t.TempDir(), "report.csv")
		require.NoError(t, NewReport(path, &Columns{names: []string{column}}).Close(nil))
		written, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, string(written))
	}
}
