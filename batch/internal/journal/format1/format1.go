// Package format1 reads the first format of the journal: a bbolt file with a
// JSON record for each item. It has no checksums, so the reader checks all that
// can be checked without them.
package format1

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Flaw is damage to the file, as opposed to a failure to read it.
type Flaw string

func (f Flaw) Error() string { return string(f) }

// Job says whose journal it is.
type Job struct {
	Name   string `json:"name"`
	Origin string `json:"origin"`
	Target []byte `json:"target"`
}

// Record is where one item stands.
type Record struct {
	ID        string    `json:"id"`
	Derived   bool      `json:"derived"`
	Content   []byte    `json:"content"`
	Outcome   string    `json:"outcome"`
	Attempts  int       `json:"attempts"`
	Key       string    `json:"key"`
	Doubted   time.Time `json:"doubted"`
	Edited    bool      `json:"edited"`
	Status    int       `json:"status"`
	Body      []byte    `json:"body"`
	Truncated bool      `json:"truncated"`
	Reason    string    `json:"reason"`
}

// Read passes each record to visit. Trust none of them unless it returns nil.
func Read(file *os.File, visit func(Record) error) (Job, error) {
	job, err := read(file, visit)
	if errors.Is(err, io.EOF) {
		err = Flaw("it is cut short")
	}
	return job, err
}

func read(file *os.File, visit func(Record) error) (job Job, err error) {
	t, err := openTree(file)
	if t == nil || err != nil {
		return job, err
	}
	buckets := map[string][]byte{}
	err = t.descend(t.root, 0, func(name, value []byte) error {
		buckets[string(name)] = value
		return nil
	})
	if err != nil || len(buckets) == 0 {
		return job, err
	}
	if buckets["evenpace"] == nil || buckets["items"] == nil {
		return job, Flaw("a part of it is missing, or it is another program's database")
	}
	if job, err = readJob(t, buckets["evenpace"]); err != nil {
		return job, err
	}
	keys := keyCheck{job: job.Name}
	err = t.bucket(buckets["items"], func(_, value []byte) error {
		var record Record
		if decode(value, &record) != nil || !record.coherent() || keys.contradicts(record) {
			return Flaw(fmt.Sprintf("the record of %.40q makes no sense", record.ID))
		}
		return visit(record)
	})
	// The reserve is missing once the disk has filled.
	if reserve := buckets["reserve"]; err == nil && reserve != nil {
		err = t.bucket(reserve, func(_, _ []byte) error { return nil })
	}
	if err == nil && slices.Contains(t.claimed, false) {
		err = Flaw("a part of it is missing")
	}
	return job, err
}

func readJob(t *tree, bucket []byte) (job Job, err error) {
	values := map[string][]byte{}
	err = t.bucket(bucket, func(key, value []byte) error {
		values[string(key)] = value
		return nil
	})
	if err == nil && (string(values["version"]) != "1" || decode(values["job"], &job) != nil) {
		err = Flaw("the description of its job makes no sense")
	}
	return job, err
}

func decode[T Job | Record](encoded []byte, into *T) error {
	if !utf8.Valid(encoded) {
		return errors.New("not UTF-8") // the decoder would mend it quietly
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil || decoder.InputOffset() == int64(len(encoded)) {
		return err
	}
	return errors.New("text follows the value")
}

func (r Record) coherent() bool {
	return r.ID != "" && len(r.Content) == 16 &&
		slices.Contains([]string{"done", "rejected", "not_sent", "unknown"}, r.Outcome) &&
		(r.Outcome != "unknown" || !r.Doubted.IsZero()) &&
		(!r.Derived || strings.HasPrefix(r.ID, hex.EncodeToString(r.Content[:12])))
}
