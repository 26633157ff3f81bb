package sdks_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

type signing struct {
	cfg     aws.Config
	service string
	base    http.RoundTripper
}

func (s signing) RoundTrip(req *http.Request) (*http.Response, error) {
	signed, err := s.sign(req.Clone(req.Context()))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", retry.ErrNotSent, err)
	}
	return s.base.RoundTrip(signed)
}

func (s signing) sign(req *http.Request) (_ *http.Request, err error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	credentials, err := s.cfg.Credentials.Retrieve(req.Context())
	if err != nil {
		return nil, err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(body))
	return req, v4.NewSigner().SignHTTP(req.Context(), credentials, req, hash, s.service, s.cfg.Region, time.Now())
}

func newSQS(t *testing.T, cfg aws.Config, base http.RoundTripper, limit client.Option) *sqs.Client {
	hc, err := client.Wrap(&http.Client{Transport: signing{cfg, "sqs", base}}, limit)
	require.NoError(t, err)
	sdk := sqs.NewFromConfig(cfg, func(o *sqs.Options) {
		o.HTTPClient, o.Credentials, o.Retryer = hc, aws.AnonymousCredentials{}, aws.NopRetryer{}
	})
	return sdk
}

var awsKey = aws.Credentials{AccessKeyID: "AKID", SecretAccessKey: "secret"}

// queueAPI checks each signature, and loses the reply to every hundredth message.
type queueAPI struct {
	mu       sync.Mutex
	messages map[string]int
	rejected int
}

func (q *queueAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	signedAt, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	expected := r.Clone(r.Context())
	if !strings.Contains(r.Header.Get("Authorization"), "idempotency-key") {
		expected.Header.Del("Idempotency-Key")
	}
	err := v4.NewSigner().SignHTTP(r.Context(), awsKey, expected, fmt.Sprintf("%x", sha256.Sum256(body)), "sqs", "eu-west-1", signedAt)
	if err != nil || expected.Header.Get("Authorization") != r.Header.Get("Authorization") || time.Since(signedAt) > 5*time.Minute {
		q.rejected++
		http.Error(w, `{"__type":"InvalidSignatureException"}`, http.StatusForbidden)
		return
	}
	if q.messages[string(body)]++; len(q.messages)%100 == 0 {
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, `{"MessageId":"1"}`)
}

func TestAWS(t *testing.T) {
	// The queue is ten minutes long, twice a signature's life.
	const calls = 600
	limit := client.WithRate(1, 1)
	cfg := aws.Config{Region: "eu-west-1", Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return awsKey, nil })}
	run := func(t *testing.T, newSDK func(base http.RoundTripper) *sqs.Client) (applied, failed int) {
		api := &queueAPI{messages: map[string]int{}}
		sdk := newSDK(testserver.Direct{Handler: api})
		failed = together(t, calls, func(n int) error {
			_, err := sdk.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: aws.String("https://api.test/1/jobs"), MessageBody: aws.String(strconv.Itoa(n))})
			return err
		})
		assert.Zero(t, api.rejected, "stale or wrong signatures")
		for message, times := range api.messages {
			assert.Equal(t, 1, times, message)
		}
		return len(api.messages), failed
	}
	virtually(t, "the recipe", func(t *testing.T) {
		applied, failed := run(t, func(base http.RoundTripper) *sqs.Client { return newSQS(t, cfg, base, limit) })
		assert.Equal(t, []int{calls, calls / 100}, []int{applied, failed})
	})
	virtually(t, "with its signing and its retries left on", func(t *testing.T) {
		applied, _ := run(t, func(base http.RoundTripper) *sqs.Client {
			hc, err := factory{base}.New(limit)
			require.NoError(t, err)
			return sqs.NewFromConfig(cfg, func(o *sqs.Options) { o.HTTPClient = hc })
		})
		assert.Less(t, applied, calls, "the calls at the back fail unsent")
		assert.Greater(t, applied, 280)
	})
}
