// Command bench measures the client beside its peers, and prints the results
// as Markdown. From the repository's root:
//
//	go run -C bench .                         # everything
//	go run -C bench . -only fleet -match Kard # some rows of one section
//	go run -C bench . -only real -peers=false  # evenpace alone
//
// All traffic goes to servers that it starts on loopback. It uses nginx,
// HAProxy, express-rate-limit and redis-server if they are installed, and says
// what it skipped if they are not.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// bench is the settings of one run, and its tally of targets.
type bench struct {
	out io.Writer
	// trace gets each second of the real-clock jobs.
	trace     io.Writer
	match     *regexp.Regexp
	seed      uint64
	withPeers bool
	chartPath string

	met, missed int
}

type section struct {
	name string
	run  func(*bench) error
}

var sections = []section{
	{"peers", (*bench).peers},
	{"targets", (*bench).targets},
	{"overload", (*bench).overload},
	{"chart", (*bench).chart},
	{"real", (*bench).realLimiters},
	{"cost", (*bench).cost},
	{"fleet", (*bench).fleet},
	{"folder", (*bench).folder},
	{"proxy", (*bench).proxy},
}

func main() {
	log.SetFlags(0)
	playRole()
	if err := run(os.Args[1:], os.Stdout); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(args []string, out io.Writer) error {
	b := &bench{out: out, trace: io.Discard}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", sectionNames(), "the `sections` to run")
	match := flags.String("match", "", "run only the jobs whose name matches this `regexp`")
	trace := flags.Bool("trace", false, "print each second of evenpace's jobs to standard error")
	profile := flags.String("cpuprofile", "", "write a CPU profile to this `file`")
	flags.Uint64Var(&b.seed, "seed", 0, "the seed of the jobs in virtual time")
	flags.BoolVar(&b.withPeers, "peers", true, "run the other clients too; -peers=false runs evenpace alone")
	flags.StringVar(&b.chartPath, "chart", "../docs/ramp.png", "the chart's `file`")
	_ = flags.Parse(args)

	chosen, err := choose(*only)
	if err != nil {
		return err
	}
	if b.match, err = regexp.Compile(*match); err != nil {
		return fmt.Errorf("-match: %w", err)
	}
	if flags.NArg() > 0 {
		return errors.New("give only flags")
	}
	if *trace {
		b.trace = os.Stderr
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return b.runSections(chosen)
}

func sectionNames() string {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	return strings.Join(names, ",")
}

func choose(names string) (chosen []section, err error) {
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("-only: there is no section %q", name)
		}
		chosen = append(chosen, sections[i])
	}
	return chosen, nil
}

// runSections goes on after a failure, so that one does not cost the whole run.
func (b *bench) runSections(chosen []section) (errs error) {
	started := time.Now()
	b.paragraph("Measured with %s on %s/%s, %d CPUs.", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range chosen {
		if err := s.run(b); err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	b.paragraph("Targets met: %d of %d. The run took %v.", b.met, b.met+b.missed, time.Since(started).Round(time.Second))
	return errs
}
