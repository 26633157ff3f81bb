package batch

import (
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/pack"
)

const (
	// itemOverhead is about what an item in progress takes in memory, besides its body.
	itemOverhead = 700
	// maxOpenBytes bounds the items that wait for their packs to fill.
	maxOpenBytes = 16 << 20
	// maxGatheredBytes bounds those that wait for the rest of an unknown pack.
	maxGatheredBytes = 64 << 20
)

// load is the items of one request.
type load struct {
	members []*entry
	// packed says that the body is a pack, and not the only member's own.
	packed bool
	// key is set if the load repeats a pack.
	key string
	// notBefore is when it may leave, if it must wait.
	notBefore time.Time
	// family is shared by the parts of a pack that was turned down.
	family *pack.Family
}

func weight(e *entry) int { return len(e.Body) + len(e.state.Body) + itemOverhead }

func (l *load) weight() (total int) {
	for _, e := range l.members {
		total += weight(e)
	}
	return total
}

// route is what the items of a pack must have in common.
type route struct {
	method, url, scope string
	header             [16]byte
}

func routeOf(e *entry) route {
	r := route{method: e.Method, url: e.URL, scope: e.Scope}
	if len(e.Header) > 0 {
		r.header = digest("", "", e.Header, nil)
	}
	return r
}

// filling is a pack that waits for more members.
type filling struct {
	members []*entry
	// count is how many it has, bytes the size of its body, and held its weight.
	count, bytes, held int
	firstLine          int
	opened             time.Duration
}

// packer turns a stream of items into loads.
type packer struct {
	pack *Pack
	// maxBytes starts at the pack's, and falls when the server says that a pack was too large.
	maxBytes int
	ready    []*load
	// now is how long the source has kept the run waiting, which is the only time that ages a pack.
	now time.Duration

	open      map[route]*filling
	openBytes int
	// gathering holds the unknown packs that are being rebuilt, by key.
	gathering     map[string]*filling
	gatheredBytes int
}

func newPacker(pack *Pack) *packer {
	p := &packer{pack: pack, open: map[route]*filling{}, gathering: map[string]*filling{}}
	if pack != nil {
		p.maxBytes = pack.MaxBytes
	}
	return p
}

func rejoins(e *entry) bool { return e.plan == repeat && e.state.Pack.Size > 0 }

// commitsTo returns how many more items the run must send if it takes this one,
// and whether there is room for them.
func (p *packer) commitsTo(e *entry) (items int, room bool) {
	switch {
	case !rejoins(e):
		return 1, true
	case p.gathering[e.state.Key] != nil:
		return 0, true
	}
	return e.state.Pack.Size, p.gatheredBytes < maxGatheredBytes
}

func (p *packer) add(e *entry) {
	switch {
	case rejoins(e):
		p.gather(e)
	case p.pack == nil, e.plan == repeat:
		p.ready = append(p.ready, &load{members: []*entry{e}})
	default:
		p.fill(e)
	}
}

func (p *packer) fits(e *entry, f *filling) bool { return f.bytes+len(",")+len(e.Body) <= p.maxBytes }

// wouldFollow says whether add would put an item just after another, in a pack that has not left.
func (p *packer) wouldFollow(e, before *entry) bool {
	if p.pack == nil || e.plan == repeat {
		return false
	}
	f := p.open[routeOf(e)]
	return f != nil && f.members[len(f.members)-1] == before && p.fits(e, f)
}

func (p *packer) fill(e *entry) {
	to := routeOf(e)
	if f := p.open[to]; f != nil && !p.fits(e, f) {
		p.close(to)
	}
	f := p.open[to]
	if f == nil {
		f = &filling{bytes: p.pack.emptySize() - len(","), firstLine: e.Line, opened: p.now}
		p.open[to] = f
	}
	f.members, f.bytes = append(f.members, e), f.bytes+len(",")+len(e.Body)
	f.held, p.openBytes = f.held+weight(e), p.openBytes+weight(e)
	if len(f.members) == p.pack.Items {
		p.close(to)
	} else if len(p.open) > 1 && p.openBytes > maxOpenBytes+p.pack.MaxBytes {
		p.closeOlderThan(0)
	}
}

func (p *packer) close(to route) {
	f := p.open[to]
	delete(p.open, to)
	p.openBytes -= f.held
	p.ready = append(p.ready, &load{members: f.members, packed: true})
}

// closeOlderThan makes the packs of that age ready, however few they hold, and says whether there were any.
func (p *packer) closeOlderThan(age time.Duration) bool {
	var old []route
	for to, f := range p.open {
		if p.now-f.opened >= age {
			old = append(old, to)
		}
	}
	slices.SortFunc(old, func(a, b route) int { return p.open[a].firstLine - p.open[b].firstLine })
	for _, to := range old {
		p.close(to)
	}
	return len(old) > 0
}

// gather puts an item back in its seat, wherever in the input it now lies.
func (p *packer) gather(e *entry) {
	key, seat := e.state.Key, e.state.Pack
	f := p.gathering[key]
	if f == nil {
		f = &filling{members: make([]*entry, seat.Size)}
		p.gathering[key] = f
	}
	f.members[seat.Index] = e
	f.held, p.gatheredBytes = f.held+weight(e), p.gatheredBytes+weight(e)
	if f.count++; f.count == seat.Size {
		delete(p.gathering, key)
		p.gatheredBytes -= f.held
		p.ready = append(p.ready, &load{members: f.members, packed: true, key: key})
	}
}

// stranded returns the items whose unknown packs the input did not complete.
func (p *packer) stranded() (items []*entry) {
	for _, f := range p.gathering {
		items = append(items, slices.DeleteFunc(f.members, func(e *entry) bool { return e == nil })...)
	}
	clear(p.gathering)
	slices.SortFunc(items, func(a, b *entry) int { return a.Line - b.Line })
	return items
}
