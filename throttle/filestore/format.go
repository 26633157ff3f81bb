package filestore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"regexp"
	"time"
)

const (
	version = 1
	// firstLine holds the version, the expiry in Unix milliseconds, and the
	// CRC-32 of the state, which is the rest of the file.
	firstLine = "evenpace-state %d %d %x\n"
)

var stateName = regexp.MustCompile(`^evenpace-[0-9a-f]{32}\.state$`)

// fileName is a hash, so that any key makes a name that every file system takes.
func fileName(key string) string {
	digest := sha256.Sum256([]byte(key))
	return fmt.Sprintf("evenpace-%x.state", digest[:16])
}

func encode(state []byte, expires time.Time) []byte {
	return append(fmt.Appendf(nil, firstLine, version, expires.UnixMilli(), crc32.ChecksumIEEE(state)), state...)
}

// readState returns nil for a file that is missing, damaged or expired.
func readState(path string, now time.Time) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var (
		format, expires int64
		checksum        uint32
	)
	line, state, _ := bytes.Cut(content, []byte("\n"))
	fields, _ := fmt.Sscanf(string(line), firstLine, &format, &expires, &checksum)
	switch {
	case format > version:
		return nil, fmt.Errorf("%s has format %d, and this release reads only up to %d", path, format, version)
	case fields < 3, checksum != crc32.ChecksumIEEE(state), now.UnixMilli() > expires:
		return nil, nil
	}
	return state, nil
}
