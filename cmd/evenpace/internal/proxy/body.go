package proxy

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/evenpace-go/evenpace/internal/scratch"
)

const (
	// longBody is the most of one body that is kept in memory, as in the library.
	longBody = 1 << 20
	// firstPiece is the memory first taken for a body. More is taken as it arrives, whatever length it states.
	firstPiece = 4 << 10
	// longestStall is how long an upload may send nothing before it loses its place.
	longestStall = 30 * time.Second
)

// holdBody reads the whole of r's body, and replaces it with a copy that can be
// sent again. net/http notices that a caller has hung up only once its body has
// been read, and a call whose caller has gone must never be sent.
func holdBody(w http.ResponseWriter, r *http.Request, s *seat) (discard func(), denied *denial) {
	discard = func() {}
	if r.ContentLength == 0 {
		return discard, nil
	}
	body := upload{r, http.NewResponseController(w)}
	start, whole, err := readShort(body, s)
	length := int64(len(start))
	if whole {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(start)), nil }
	} else if err == nil {
		var file *scratch.File
		if file, err = scratch.NewFile(""); err == nil {
			discard = func() { _ = file.Close() }
			length, err = spool(file, start, body, s)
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

// upload reads a caller's body, and gives up on one that stalls. net/http lifts the deadline at the body's end.
type upload struct {
	*http.Request
	control *http.ResponseController
}

func (u upload) Read(into []byte) (int, error) {
	_ = u.control.SetReadDeadline(time.Now().Add(longestStall))
	// That may have undone the deadline by which the proxy stops an upload.
	if err := u.Context().Err(); err != nil {
		return 0, err
	}
	return u.Body.Read(into)
}

// readShort reads a body into memory, and stops once it proves to be long.
func readShort(body upload, s *seat) (start []byte, whole bool, err error) {
	// Under a small bound, a body that could never fit in memory must still pass.
	most := min(longBody, s.queue.bounds.Memory/2)
	if body.ContentLength > most {
		return nil, false, nil
	} else if body.ContentLength > 0 {
		most = body.ContentLength
	}
	// One byte to spare, so that the read that finds the end has room.
	room := min(firstPiece, most+1)
	for int64(len(start)) <= most {
		if len(start) == cap(start) {
			if denied := s.takeMemory(room - int64(cap(start))); denied != nil {
				return nil, false, denied
			}
			start, room = append(make([]byte, 0, room), start...), min(2*room, most+1)
		}
		n, err := body.Read(start[len(start):cap(start)])
		if start = start[:len(start)+n]; errors.Is(err, io.EOF) {
			return start, true, nil
		} else if err != nil {
			return nil, false, err
		}
	}
	return start, false, nil
}

// spool copies start and the rest of the body to a file, and gives back start's memory.
func spool(file io.Writer, start []byte, body upload, s *seat) (length int64, err error) {
	defer s.returnMemory(int64(cap(start)))
	return io.Copy(metered{file, s}, io.MultiReader(bytes.NewReader(start), body))
}

// metered takes room on the disk as a body arrives.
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
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &denial{http.StatusRequestTimeout, "nothing of the request's body came for " + longestStall.String()}
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &denial{http.StatusServiceUnavailable, "the proxy could not keep the request's body: " + failure.Err.Error()}
	}
	return &denial{http.StatusBadRequest, "the request's body is cut short or malformed"}
}
