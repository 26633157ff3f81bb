package job

import (
	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
)

// Status says where a job stands. It disturbs no run.
func (h *Home) Status() (batch.Status, error) {
	status, err := h.inspect(nil)
	if err != nil || status.Running || status.Counted {
		return status, err
	}
	// A journal of format 1 does not say how large the input was. Results that list untried rows do.
	for line, err := range results.Read(h.Out) {
		if err == nil && line.Untried() {
			status.Untried, status.NotSent, status.Counted = status.Untried+1, status.NotSent+1, true
		}
	}
	return status, nil
}

// List passes to each the id of every row that is counted with an outcome. It
// returns how many more there are that no run has reached, and so cannot be named.
func (h *Home) List(outcome batch.Outcome, each func(id string)) (unnamed int, err error) {
	status, err := h.inspect(func(result batch.Result) {
		if result.Outcome == outcome && (!result.Absent || outcome == batch.Unknown) {
			each(result.ID)
		}
	})
	if err != nil || outcome != batch.NotSent {
		return 0, err
	}
	// Other workers may have reached the rows that one's results show as untried.
	if unnamed = status.Untried; h.Shared() {
		return unnamed, nil
	}
	for line, err := range results.Read(h.Out) {
		if err != nil {
			return 0, err
		}
		if line.Untried() {
			each(line.ID)
			unnamed--
		}
	}
	return max(0, unnamed), nil
}
