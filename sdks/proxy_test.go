package sdks_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// arrivals counts the requests that reach an API, by their bodies.
type arrivals struct {
	mu     sync.Mutex
	byBody map[string]int
}

func (a *arrivals) assertEachOnce(t *testing.T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	assert.NotEmpty(t, a.byBody)
	for body, times := range a.byBody {
		assert.Equal(t, 1, times, body)
	}
}

// startProxy runs the command, on the real clock, before an API. It returns the proxy's URL.
func startProxy(t *testing.T, command string, api func(w http.ResponseWriter, body string), flags ...string) (string, *arrivals) {
	arrived := &arrivals{byBody: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		arrived.mu.Lock()
		arrived.byBody[string(body)]++
		arrived.mu.Unlock()
		api(w, string(body))
	}))
	t.Cleanup(server.Close)
	proxy := exec.CommandContext(t.Context(), command, append([]string{"proxy", "--to", server.URL, "--listen", "127.0.0.1:0"}, flags...)...)
	printed, err := proxy.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, proxy.Start())
	t.Cleanup(func() { _ = proxy.Wait() })
	greeting, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)
	return regexp.MustCompile(`http://[^,]+`).FindString(greeting), arrived
}

func curl(t *testing.T, args ...string) string {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	printed, err := exec.Command("curl", append([]string{"--noproxy", "*", "-si", "--retry", "3", "--retry-delay", "1", "-d", "pay"}, args...)...).Output()
	require.NoError(t, err)
	return string(printed)
}

func TestCallersOwnRetriesThroughTheProxy(t *testing.T) {
	command := filepath.Join(t.TempDir(), "evenpace.exe")
	built, err := exec.Command("go", "build", "-C", "..", "-o", command, "./cmd/evenpace").CombinedOutput()
	require.NoError(t, err, string(built))
	loseReply := func(http.ResponseWriter, string) { panic(http.ErrAbortHandler) }

	t.Run("curl, and a lost reply", func(t *testing.T) {
		t.Parallel()
		url, arrived := startProxy(t, command, loseReply)
		assert.Contains(t, curl(t, url), "Evenpace-Outcome: unknown")
		arrived.assertEachOnce(t)
	})
	t.Run("curl, and a slow answer", func(t *testing.T) {
		t.Parallel()
		// The answer comes while curl pauses, or during its second attempt.
		url, arrived := startProxy(t, command, func(http.ResponseWriter, string) { time.Sleep(3 * time.Second) })
		assert.Contains(t, curl(t, "--max-time", "2", url), "Evenpace-Outcome: replayed")
		arrived.assertEachOnce(t)
	})
	t.Run("OpenAI's SDK, and a lost reply", func(t *testing.T) {
		t.Parallel()
		url, arrived := startProxy(t, command, loseReply)
		_, err := askOpenAI(t.Context(), openai.NewClient(option.WithAPIKey(apiKey), option.WithBaseURL(url)), "pay", false)
		var problem *openai.Error
		require.ErrorAs(t, err, &problem)
		assert.Equal(t, "0", problem.Request.Header.Get("X-Stainless-Retry-Count"), "it is told not to retry")
		arrived.assertEachOnce(t)
	})
	t.Run("OpenAI's SDK, and a queue longer than its timeout", func(t *testing.T) {
		t.Parallel()
		const calls = 8
		// The SDK retries after its HTTP client times out. A prompt is answered only once its caller has come back.
		cameBack := make([]chan struct{}, calls)
		for n := range cameBack {
			cameBack[n] = make(chan struct{})
		}
		url, arrived := startProxy(t, command, func(w http.ResponseWriter, body string) {
			n, _ := strconv.Atoi(regexp.MustCompile(`prompt (\d+)`).FindStringSubmatch(body)[1])
			select {
			case <-cameBack[n]:
			case <-t.Context().Done():
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"choices":[{"message":{"content":"answer %d"}}]}`, n)
		}, "--rate", "2/s")
		answers := make([]string, calls)
		var running sync.WaitGroup
		for n := range calls {
			running.Go(func() {
				sdk := openai.NewClient(option.WithAPIKey(apiKey), option.WithBaseURL(url), option.WithHTTPClient(&http.Client{Timeout: time.Second}),
					option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
						if req.Header.Get("X-Stainless-Retry-Count") == "2" {
							close(cameBack[n])
						}
						return next(req)
					}))
				if answers[n], _ = askOpenAI(t.Context(), sdk, fmt.Sprint("prompt ", n), false); answers[n] != "" {
					assert.Equal(t, fmt.Sprint("answer ", n), answers[n])
				}
			})
		}
		running.Wait()
		assert.NotEqual(t, make([]string, calls), answers, "those that left before the last attempt are answered")
		arrived.assertEachOnce(t)
	})
}
