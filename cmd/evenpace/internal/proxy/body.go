package proxy

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"

	"github.com/evenpace-go/evenpace/internal/scratch"
)

const (
	// longBody is the most of one body that is kept in memory, as in the library.
	longBody = 1 << 20
	// firstPiece is the memory first taken for a body that does not state its length.
	firstPiece = 4 << 10
)

// holdBody reads the whole of r's body, and replaces it with a copy that can be
// sent again. net/http notices that a caller has hung up only once its body has
// been read, and a call whose caller has gone must never be sent.
func holdBody(r *http.Request, s *seat) (discard func(), denied *denial) {
	discard = func() {}
	if r.ContentLength == 0 {
		return discard, nil
	}
	start, whole, err := readShort(r, s)
	length := int64(len(start))
	if whole {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(start)), nil }
	} else if err == nil {
		var file *scratch.File
		if file, err = scratch.NewFile(""); err == nil {
			discard = func() { _ = file.Close() }
			length, err = spool(file, start, r, s)
			r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, length)), nil }
		}
	}
	if err != nil {
		return discard, denialOf(r, err)
	}
	r.Body, _ = r.GetBody()
	// Trailers can follow only a chunked body.
	if len(r.Trailer) == 0 {
		r.ContentLength, r.TransferEncoding = length, nil
	}
	return discard, nil
}

// readShort reads a body into memory, and stops once it proves to be long.
func readShort(r *http.Request, s *seat) (start []byte, whole bool, err error) {
	// Under a small bound, a body that could never fit in memory must still pass.
	most := min(longBody, s.queue.bounds.Memory/2)
	if r.ContentLength > most {
		return nil, false, nil
	}
	// One byte to spare, so that the read that finds the end has room.
	room := r.ContentLength + 1
	if r.ContentLength < 0 {
		room = firstPiece
	}
	for int64(len(start)) <= most {
		if len(start) == cap(start) {
			if denied := s.takeMemory(room - int64(cap(start))); denied != nil {
				return nil, false, denied
			}
			start, room = append(make([]byte, 0, room), start...), min(2*room, most+1)
		}
		n, err := r.Body.Read(start[len(start):cap(start)])
		if start = start[:len(start)+n]; errors.Is(err, io.EOF) {
			return start, true, nil
		} else if err != nil {
			return nil, false, err
		}
	}
	return start, false, nil
}

// spool copies start and the rest of the body to a file, and gives back start's memory.
func spool(file io.Writer, start []byte, r *http.Request, s *seat) (length int64, err error) {
	if r.ContentLength < 0 {
		file = metered{file, s}
	} else if denied := s.takeDisk(r.ContentLength); denied != nil {
		return 0, denied
	}
	defer s.returnMemory(int64(cap(start)))
	return io.Copy(file, io.MultiReader(bytes.NewReader(start), r.Body))
}

// metered takes room on the disk as a body of unknown length arrives.
type metered struct {
	file io.Writer
	seat *seat
}

func (m metered) Write(piece []byte) (int, error) {
	if denied := m.seat.takeDisk(int64(len(piece))); denied != nil {
		return 0, denied
	}
	return m.file.Write(piece)
}

func denialOf(r *http.Request, err error) *denial {
	if denied, ok := errors.AsType[*denial](err); ok {
		return denied
	}
	if isStopping(r.Context()) {
		return stopping
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &denial{http.StatusServiceUnavailable, "the proxy could not keep the request's body: " + failure.Err.Error()}
	}
	return &denial{http.StatusBadRequest, "the request's body is cut short or malformed"}
}
