package identity

import (
	"cmp"
	"fmt"
	"slices"
)

// Item is one item of the input or of the journal.
type Item struct {
	ID      string
	Content [16]byte
	// Derived says that ID was made from Content.
	Derived bool
	// Applied says that the item was, or may have been, applied.
	Applied bool

	// Line places an item in the input, and CopyOf an earlier one that is identical.
	Line, CopyOf int
	// Fresh says that the journal has no record of the item with this content.
	Fresh bool
}

// Comparison holds an input up to a journal. Tell it of every item in the
// input, then of every item that only the journal has, and then ask for its doubts.
type Comparison struct {
	Input Input

	// fresh counts the input's items that are new to the journal, and kept those that may have been applied.
	fresh, kept int
	// gone counts the items that may have been applied and are not in the input, and
	// justGone those of them that the last run had. dropped counts its other missing items.
	gone, justGone, dropped int
	// byContent says that some item has no id of its own.
	byContent bool

	// sought says, of other jobs' samples, whether the input has them.
	sought map[Mark]bool

	copies    int
	firstCopy Item
	aliases   aliases
}

// NewComparison keeps its temporary files in dir. blank says that the journal has no records.
func NewComparison(dir string, blank bool) *Comparison {
	return &Comparison{sought: map[Mark]bool{}, aliases: aliases{dir: dir, idle: blank}}
}

// Close removes the temporary files.
func (c *Comparison) Close() { c.aliases.close() }

// Seek readies [Comparison.Overlaps] for another job. It comes before any item.
func (c *Comparison) Seek(other Stamp) {
	for _, mark := range other.Samples {
		c.sought[mark] = false
	}
}

// Overlaps says whether the input has an item, by id and content, that the other job sampled.
func (c *Comparison) Overlaps(other Stamp) bool {
	return slices.ContainsFunc(other.Samples, func(mark Mark) bool { return c.sought[mark] })
}

// Present takes an item of the input.
func (c *Comparison) Present(item Item) {
	mark := c.Input.Add(item)
	if _, sought := c.sought[mark]; sought {
		c.sought[mark] = true
	}
	c.byContent = c.byContent || item.Derived
	if item.Applied {
		c.kept++
	}
	if !item.Fresh {
		return
	}
	c.fresh++
	c.aliases.noteFresh(item)
	if item.CopyOf != 0 {
		c.copies, c.firstCopy = c.copies+1, cmp.Or(c.firstCopy, item)
	}
}

// Missing takes an item that only the journal has. lately says that the last run's input had it.
func (c *Comparison) Missing(item Item, lately bool) {
	switch {
	case item.Applied:
		if c.gone++; lately {
			c.justGone++
		}
		c.byContent = c.byContent || item.Derived
		c.aliases.noteGone(item)
	case lately:
		c.dropped++
	}
}

// AnyApplied says whether the journal has an item that was, or may have been, applied.
func (c *Comparison) AnyApplied() bool { return c.kept+c.gone > 0 }

// Copies returns an ErrIdenticalItems if an item with no id, not yet tried, is identical to another.
func (c *Comparison) Copies() error {
	if c.copies == 0 {
		return nil
	}
	more := ""
	if c.copies > 1 {
		more = fmt.Sprintf(", and %d more lines repeat others", c.copies-1)
	}
	return fmt.Errorf("%w: line %d is the same request as line %d%s", ErrIdenticalItems, c.firstCopy.Line, c.firstCopy.CopyOf, more)
}

// Reordered returns an ErrInputEdited if the last run's items, with no ids, have
// come again in another order. Next month's export of the same subscribers does.
func (c *Comparison) Reordered(last Stamp) error {
	if !c.byContent || last.HasOrder(c.Input) {
		return nil
	}
	return fmt.Errorf("%w: its items are all done, but now in another order, and no ids say whether they are the same work", ErrInputEdited)
}

// Edits returns an ErrInputEdited if an item may be sent twice, or taken for
// done when it is new work. last is the stamp of the last run, whose input was
// not this one, and had lastSize items; zero means that they were not counted.
func (c *Comparison) Edits(last Stamp, lastSize int) error {
	if !c.AnyApplied() {
		return nil
	}
	if err := c.aliases.find(); err != nil {
		return err
	}
	replaced := c.gone > 0 && c.fresh > 0
	// With no ids, the one change that explains itself is to mend or drop an item that failed.
	switch size := c.Input.Size(); {
	case replaced && (c.byContent || c.kept == 0):
		return fmt.Errorf("%w: %d of the items already sent are gone from it, and %d in it are new to the journal", ErrInputEdited, c.gone, c.fresh)
	case !c.byContent:
		return nil
	case c.justGone > 0:
		return fmt.Errorf("%w: %d of the items already sent are gone from it, and no ids say whether the rest are the same work", ErrInputEdited, c.justGone)
	case lastSize > 0 && size > lastSize, last.Input != nil && c.dropped == 0:
		return fmt.Errorf("%w: no ids say whether the %d items in it that equal ones already sent are the same work", ErrInputEdited, c.kept)
	}
	return nil
}
