package route

import (
	"hash/maphash"
	"net/http"
	"strings"
)

const (
	maxDepth         = 6
	maxPartitionName = 64
	// split marks a prefix whose paths go to more than one partition.
	split = ""
)

// partitions maps path prefixes to the quotas that a server named for them.
// A prefix starts as one segment, and grows only where the answers disagree.
// Prefixes are held as hashes, since a path can hold a token.
type partitions map[uint64]string

var seed = maphash.MakeSeed()

func (p partitions) find(req *http.Request) string {
	if p == nil {
		return ""
	}
	for prefix := range prefixes(req) {
		name, known := p[prefix]
		if !known {
			break
		}
		if name != split {
			return name
		}
	}
	return unplaced
}

func (p *partitions) learn(req *http.Request, name string) (changed bool) {
	name = name[:min(len(name), maxPartitionName)]
	if p.find(req) == name {
		return false
	}
	if *p == nil || len(*p) >= maxEntries {
		*p = partitions{}
	}
	var last uint64
	for last = range prefixes(req) {
		if _, known := (*p)[last]; !known {
			break
		}
		(*p)[last] = split
	}
	(*p)[last] = strings.Clone(name)
	return true
}

// prefixes yields ever longer prefixes of the path, and last the method too.
// Version segments are skipped, and all that look like ids count as the same.
func prefixes(req *http.Request) func(yield func(uint64) bool) {
	return func(yield func(uint64) bool) {
		var hash maphash.Hash
		hash.SetSeed(seed)
		depth := 0
		for segment := range strings.SplitSeq(req.URL.Path, "/") {
			if segment == "" || depth == 0 && isVersion(segment) {
				continue
			}
			if strings.ContainsAny(segment, "0123456789") {
				segment = "#"
			}
			_, _ = hash.WriteString(segment)
			_ = hash.WriteByte('/')
			if !yield(hash.Sum64()) {
				return
			}
			if depth++; depth == maxDepth {
				break
			}
		}
		_, _ = hash.WriteString(req.Method)
		yield(hash.Sum64())
	}
}

func isVersion(segment string) bool {
	return segment == "api" || len(segment) > 1 && strings.TrimRight(segment, "0123456789.") == "v"
}
