package route

import (
	"cmp"
	"hash/maphash"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// A server may keep several quotas and say, in each response, which one the
// request was counted against. The table remembers that by the start of the
// path. A start is one segment at first, and grows only where answers disagree:
// once /repos/a/b has said "core", so is all of /repos, until some path under
// it says otherwise.

const (
	// unplaced is the partition of the paths that no response has named a quota for.
	unplaced = "?"
	// split marks a start whose paths go to more than one partition.
	split = ""

	maxDepth = 6
	// maxFlips is how often whole routes may change partition. Past it, the
	// server goes by something that we do not see, and each flip would reroute every waiter.
	maxFlips = 16
	// maxEndpoints bounds the unnamed quotas, in case paths start with names and not endpoints.
	maxEndpoints = 64
)

var seed = maphash.MakeSeed()

type partitions struct {
	// names holds the starts as hashes, since a path can hold a token.
	names map[uint64]string
	// keyed says that the server's names are partition keys, which may follow
	// the credential as well as the path.
	keyed bool
	flips int
	// endpoints names the first segments of the paths whose quotas have no name.
	endpoints map[string]string
}

func namesPartition(reading *limit.Reading) bool {
	return reading.Partition != "" || reading.PartitionKey != "" || reading.PerEndpoint
}

func (p *partitions) find(req *http.Request) string {
	if p.names == nil {
		return ""
	}
	for start := range p.starts(req) {
		name, known := p.names[start]
		if !known {
			break
		}
		if name != split {
			return name
		}
	}
	return unplaced
}

func (p *partitions) learn(req *http.Request, readings []limit.Reading) (changed bool) {
	name := p.nameIn(req, readings)
	if name == "" || p.find(req) == name {
		return false
	}
	if p.names == nil || len(p.names) >= maxEntries {
		p.names = map[uint64]string{}
	}
	var last uint64
	var known bool
	for start := range p.starts(req) {
		if known {
			p.names[last] = split
		}
		last = start
		if _, known = p.names[start]; !known {
			break
		}
	}
	if known && p.names[last] != split {
		if p.flips++; p.flips > maxFlips {
			return false
		}
	}
	p.names[last] = strings.Clone(name)
	return true
}

// nameIn returns the partition that the readings name, or "".
func (p *partitions) nameIn(req *http.Request, readings []limit.Reading) string {
	keys := ""
	for i := range readings {
		switch reading := &readings[i]; {
		case reading.Partition != "":
			return printable(reading.Partition)
		case reading.PerEndpoint:
			// Under one first segment, endpoints are told apart by their sizes.
			return p.endpointOf(req) + strconv.FormatFloat(cmp.Or(reading.Limit, reading.Rate), 'f', -1, 64)
		case reading.PartitionKey != "" && !strings.Contains(keys, "\n"+reading.PartitionKey+"\n"):
			keys += "\n" + reading.PartitionKey + "\n"
		}
	}
	if keys == "" {
		return ""
	}
	p.keyed = true
	// A key can be made from a credential.
	return "key " + secret.Hash(keys)
}

func (p *partitions) endpointOf(req *http.Request) string {
	for first := range segments(req.URL.Path) {
		name, known := p.endpoints[first]
		if !known && len(p.endpoints) < maxEndpoints {
			if p.endpoints == nil {
				p.endpoints = map[string]string{}
			}
			name = secret.Hash(first)[:8] + " "
			p.endpoints[strings.Clone(first)] = name
		}
		return "endpoint " + name
	}
	return "endpoint "
}

// starts yields ever longer starts of the path, and last the method too.
func (p *partitions) starts(req *http.Request) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var hash maphash.Hash
		hash.SetSeed(seed)
		if p.keyed {
			_, _ = hash.WriteString(secret.Fingerprint(req))
		}
		for segment := range segments(req.URL.Path) {
			_, _ = hash.WriteString(segment)
			_ = hash.WriteByte('/')
			if !yield(hash.Sum64()) {
				return
			}
		}
		_, _ = hash.WriteString(req.Method)
		yield(hash.Sum64())
	}
}

// segments skips a path's version, and makes all that looks like an id the same.
func segments(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		depth := 0
		for segment := range strings.SplitSeq(path, "/") {
			if segment == "" || depth == 0 && isVersion(segment) {
				continue
			}
			if strings.ContainsAny(segment, "0123456789") {
				segment = "#"
			}
			if depth++; !yield(segment) || depth == maxDepth {
				return
			}
		}
	}
}

// isVersion knows "api", "v1", and the bare "2" or "1.1".
func isVersion(segment string) bool {
	rest := strings.TrimRight(segment, "0123456789.")
	return segment == "api" || rest == "v" && len(segment) > 1 || rest == "" && len(segment) <= len("1.1")
}
