package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// Version is the format that this package writes.
const Version = 3

// oldestLog is the first format with this header. Its log needs no conversion.
const oldestLog = 2

const (
	magic = "evenpace journal"
	// The header is the magic, the version, a mark, and a checksum of those.
	headerSize = len(magic) + 4 + 12 + 4
	// A frame is its payload's length, its kind, the payload, and a checksum of those.
	frameHead, frameTail = 5, 4
	// maxPayload is well above the largest record, and bounds what a damaged length can allocate.
	maxPayload = 16 << 20
)

type kind byte

const (
	jobFrame kind = iota + 1
	noteFrame
	recordFrame
	// A commitFrame ends the frames that count only together. Its payload is the chain before it.
	commitFrame
	// A signpostFrame has the place of the latest jobFrame.
	signpostFrame
)

var (
	order      = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errBadFrame  = errors.New("a record fails its check")
	errBadHeader = errors.New("its header fails its check")
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// mark is a place between two frames. Its chain is a checksum of the checksums
// of every frame before it, so none can be lost or moved unnoticed.
type mark struct {
	end   int64
	chain uint32
}

var start = mark{end: int64(headerSize)}

func (m mark) after(frame []byte) mark {
	return mark{m.end + int64(len(frame)), crc32.Update(m.chain, castagnoli, frame[len(frame)-frameTail:])}
}

// header says that the file is whole up to m.
func (m mark) header() []byte {
	b := order.AppendUint32([]byte(magic), Version)
	b = order.AppendUint32(order.AppendUint64(b, uint64(m.end)), m.chain)
	return order.AppendUint32(b, checksum(b))
}

func readHeader(file io.ReaderAt) (mark, error) {
	b := make([]byte, headerSize)
	if _, err := file.ReadAt(b, 0); err != nil && !errors.Is(err, io.EOF) {
		return mark{}, err
	}
	if string(b[:len(magic)]) != magic {
		return mark{}, damage(errors.New("it does not begin as a journal does"))
	}
	if !intact(b) {
		return mark{}, damage(errBadHeader)
	}
	b = b[len(magic):]
	if version := order.Uint32(b); version < oldestLog || version > Version {
		return mark{}, fmt.Errorf("it has format %d and this release reads up to format %d; upgrade evenpace", version, Version)
	}
	return mark{int64(order.Uint64(b[4:])), order.Uint32(b[12:])}, nil
}

// intact says whether b ends with the checksum of the rest.
func intact(b []byte) bool {
	split := len(b) - frameTail
	return checksum(b[:split]) == order.Uint32(b[split:])
}

// frames encodes what will be written at from.
type frames struct {
	from, to mark
	bytes    []byte
}

func (f *frames) reset(from mark) { f.from, f.to, f.bytes = from, from, f.bytes[:0] }

// add returns the place of the new frame.
func (f *frames) add(k kind, appendPayload func([]byte) []byte) int64 {
	at, begin := f.to.end, len(f.bytes)
	f.bytes = appendPayload(append(f.bytes, 0, 0, 0, 0, byte(k)))
	order.PutUint32(f.bytes[begin:], uint32(len(f.bytes)-begin-frameHead))
	f.bytes = order.AppendUint32(f.bytes, checksum(f.bytes[begin:]))
	f.to = f.to.after(f.bytes[begin:])
	return at
}

func (f *frames) addBytes(k kind, payload []byte) {
	f.add(k, func(b []byte) []byte { return append(b, payload...) })
}

func (f *frames) commit() { f.addBytes(commitFrame, order.AppendUint32(nil, f.to.chain)) }

// frame is one frame's bytes, checked.
type frame []byte

func (f frame) kind() kind      { return kind(f[frameHead-1]) }
func (f frame) payload() []byte { return f[frameHead : len(f)-frameTail] }

// readFrame reuses buffer if it is large enough.
func readFrame(in io.Reader, buffer []byte) (frame, error) {
	buffer = slices.Grow(buffer[:0], frameHead)[:frameHead]
	_, err := io.ReadFull(in, buffer)
	if err == nil {
		size := order.Uint32(buffer)
		if size > maxPayload {
			return nil, errBadFrame
		}
		buffer = slices.Grow(buffer, int(size)+frameTail)[:frameHead+int(size)+frameTail]
		_, err = io.ReadFull(in, buffer[frameHead:])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || err == nil && !intact(buffer) {
		return nil, errBadFrame
	}
	return buffer, err
}

// scan visits the frames from one mark to the place end, until visit returns
// false. It returns how far it came.
func scan(file io.ReaderAt, from mark, end int64, visit func(f frame, before mark) bool) (mark, error) {
	in := bufio.NewReaderSize(io.NewSectionReader(file, from.end, end-from.end), int(min(1<<18, end-from.end)))
	var f frame
	for from.end < end {
		var err error
		if f, err = readFrame(in, f); err != nil {
			return from, err
		}
		if !visit(f, from) {
			break
		}
		from = from.after(f)
	}
	return from, nil
}
