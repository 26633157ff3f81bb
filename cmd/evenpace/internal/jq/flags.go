package jq

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/help"
)

// Flags are the options that take expressions. Any may be empty.
type Flags struct {
	Done, Rejected, Refused, Failed, PackFailed string
	// Picks are each NAME=JQ.
	Picks []string
}

// text is a flag that cannot be empty, as it would be from an unset variable, or be given twice.
type text struct{ into *string }

func (t text) String() string { return *t.into }
func (text) Type() string     { return "jq" }

func (t text) Set(given string) error {
	switch {
	case strings.TrimSpace(given) == "":
		return errors.New("it cannot be empty")
	case *t.into != "":
		return errors.New(`it was given twice; join the two with "or", or with "and"`)
	}
	*t.into = given
	return nil
}

// Register adds the flags to cmd.
func (f *Flags) Register(cmd *cobra.Command) {
	help.Group(cmd, "Reading answers, with jq on the body, $status and $headers", func(flags *pflag.FlagSet) {
		flags.Var(text{&f.Done}, "done-if", "what makes a 2xx a success, as in '.ok'; on a rerun, it judges the stored answers too")
		flags.Var(text{&f.Rejected}, "rejected-if", "what makes a 2xx a rejection, as in '.ok == false'")
		flags.Var(text{&f.Refused}, "refused-if", `what means "too fast, and not processed"`)
		flags.Var(text{&f.Failed}, "failed-if", "what means a failure after which the row may have been applied")
		flags.Var(text{&f.PackFailed}, "pack-failed", "gives {id or index, status, error} for each element of a pack that failed")
		flags.StringArrayVar(&f.Picks, "pick", nil, "`NAME=JQ` puts a value from the answer in the results and the report; may be repeated")
	})
}

// PickNames returns the names of the picks, in the order given.
func (f *Flags) PickNames() (names []string) {
	for _, pick := range f.Picks {
		name, _, _ := strings.Cut(pick, "=")
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// CanTotal says why a pick cannot have a budget, if it cannot.
func (f *Flags) CanTotal(name string) error {
	switch at := slices.Index(f.PickNames(), name); {
	case at < 0:
		return fmt.Errorf("--budget %s needs --pick %[1]s=JQ, to say what each answer cost", name)
	case strings.Contains(f.Picks[at], "$index"):
		return fmt.Errorf("--budget %s counts what a whole request cost, so its pick cannot use $index", name)
	}
	return nil
}

// Compile returns nil if no flag was given. packed says that the job sends packs.
func (f *Flags) Compile(packed bool) (*Reader, error) { return f.compile(packed, timeLimit) }

var pickName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)

func (f *Flags) compile(packed bool, limit time.Duration) (*Reader, error) {
	if f.PackFailed != "" && !packed {
		return nil, errors.New("--pack-failed needs --pack")
	}
	r := &Reader{packed: packed}
	var all []*expression
	var errs []error
	add := func(flag, text string) *expression {
		e, err := compile(flag, text, limit)
		if errs = append(errs, err); e != nil {
			all, r.rules = append(all, e), r.rules+flag+"\x00"+text+"\x00"
		}
		return e
	}
	r.refused, r.failed, r.rejected = add("--refused-if", f.Refused), add("--failed-if", f.Failed), add("--rejected-if", f.Rejected)
	r.done, r.packFailed = add("--done-if", f.Done), add("--pack-failed", f.PackFailed)
	names := f.PickNames()
	for i, name := range names {
		switch _, text, _ := strings.Cut(f.Picks[i], "="); {
		case !pickName.MatchString(name) || strings.TrimSpace(text) == "":
			return nil, fmt.Errorf("--pick takes a name and a jq expression, as in --pick id=.id, not %q", f.Picks[i])
		case slices.Index(names, name) < i:
			return nil, fmt.Errorf("--pick %s is given twice", name)
		default:
			r.picks = append(r.picks, pick{name, add("--pick "+name, text)})
		}
	}
	if err := errors.Join(errs...); err != nil || len(all) == 0 {
		return nil, err
	}
	r.needs = needsOf(all)
	return r, nil
}
