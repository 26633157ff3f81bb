package identity

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sampleJob() (Account, Input, Set) {
	header := http.Header{"Authorization": {"Bearer a"}, "Stripe-Account": {"b"}, "Accept": {"c"}}
	var input Input
	var list Set
	for i := range 3 {
		input.Add(Item{ID: fmt.Sprint(i), Content: [16]byte{byte(i)}})
		list.AddID(fmt.Sprint(i))
	}
	return NewAccount("live", header, url.UserPassword("d", "e"), map[string]string{"?key": "f", "?tenant": "g"}), input, list
}

// If a print changed, every stored job would stop at its next run.
func TestAStampOfVersion1StillKnowsItsJob(t *testing.T) {
	stored, err := os.ReadFile("testdata/stamp-v1.json")
	require.NoError(t, err)
	stamp, err := Decode(stored)
	require.NoError(t, err)
	account, input, list := sampleJob()
	again := Stamp{Version: version, Salt: stamp.Salt, Runs: stamp.Runs}
	again.SetAccount(account)
	again.SetInput(input)
	assert.False(t, again.UseList(list))
	assert.JSONEq(t, string(stored), string(again.Encode()))

	_, err = Decode([]byte(`{"version":2}`))
	assert.ErrorContains(t, err, "a later release")
}

func TestEachJobHasItsOwnSalt(t *testing.T) {
	account, input, _ := sampleJob()
	var stamps [2]Stamp
	for i := range stamps {
		stamps[i], _ = Decode(nil)
		stamps[i].SetAccount(account)
		stamps[i].SetInput(input)
	}
	assert.NotEqual(t, stamps[0].Account.Credentials, stamps[1].Account.Credentials)
	assert.NotEqual(t, stamps[0].Input, stamps[1].Input)
}

func TestRespellings(t *testing.T) {
	const long = "1234567890123456789"
	for sent, saved := range map[string][]string{
		"007":   {"7", "7.00"},
		"+4912": {"4912"},
		"true":  {"TRUE"},
		"Zoë":   {"Zoe\u0308"},
		long:    {"1234567890123450000", "1234567890123460000", "1234567890123456800", "1234567890123456768"},
	} {
		for _, id := range saved {
			assert.Contains(t, Respellings(sent), Spelling(id))
		}
	}
	assert.NotContains(t, Respellings(long), Spelling("1234567890123456790"))
	assert.NotContains(t, Respellings("12"), Spelling("12.5"))
}
