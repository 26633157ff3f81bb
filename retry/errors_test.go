package retry_test

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/retry"
)

func TestAnErrorThatIsMadeByHandMatchesItsCause(t *testing.T) {
	for cause, unknown := range map[error]bool{retry.ErrUnknown: true, fmt.Errorf("mine: %w", retry.ErrUnknown): true, retry.ErrNotSent: false, io.EOF: false} {
		err := &retry.Error{Err: cause}
		assert.Equal(t, []bool{unknown, !unknown}, []bool{errors.Is(err, retry.ErrUnknown), errors.Is(err, retry.ErrNotSent)}, cause)
		assert.ErrorIs(t, err, cause)
	}
}

func TestAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		soon := time.Now().Add(time.Minute)
		for _, c := range []struct {
			cause error
			wait  time.Duration
			known bool
		}{
			{call.Late{ReadyAt: soon, Deadline: true}, time.Minute, true},
			{call.Shut{Reopens: soon}, time.Minute, true},
			{call.Late{ReadyAt: time.Now().Add(-time.Second)}, 0, true},
			{errors.Join(retry.ErrUnknown, call.Late{ReadyAt: soon}), 0, false},
			{call.ErrShutDown, 0, false},
			{nil, 0, false},
		} {
			wait, known := retry.After(fmt.Errorf("wrapped: %w", &retry.Error{Err: c.cause}))
			assert.Equal(t, c.wait, wait, c.cause)
			assert.Equal(t, c.known, known, c.cause)
		}
	})
}
