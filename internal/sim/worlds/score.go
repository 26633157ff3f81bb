package worlds

import (
	"fmt"
	"math"
	"slices"

	"github.com/evenpace-go/evenpace/internal/sim"
)

// Score is how one client did in one world.
type Score struct {
	// Ratio is the job's time over the ideal client's or, for live calls, their mean latency over its.
	Ratio float64
	// Refused is the refusals, 502s and 504s over the calls.
	Refused float64
	// Lost counts the calls that failed or were cut off. Wrong counts the writes applied twice and the resends before Retry-After.
	Lost, Wrong int
}

// worstRatio bounds the score of a job that was not finished.
const worstRatio = 20

// ScoreOf sums up a run in the world.
func (w World) ScoreOf(r sim.Result) Score {
	s := Score{Ratio: r.Elapsed.Seconds() / r.Best.Took.Seconds(), Refused: r.RefusedShare(), Lost: r.Lost, Wrong: r.Repeated + r.Early}
	if w.Family == Bursts {
		s.Ratio = r.Job.Latency.Seconds() / r.Best.Latency.Seconds()
	}
	// Giving up must not look fast, so the time is for the whole job at the pace of the calls that succeeded.
	if r.Lost > 0 {
		s.Ratio = min(worstRatio, max(1, s.Ratio*float64(r.Calls)/float64(max(1, r.Calls-r.Lost))))
	}
	return s
}

func (s Score) String() string {
	text := fmt.Sprintf("%.2f, %.0f%%", s.Ratio, 100*s.Refused)
	if s.Lost > 0 {
		text += fmt.Sprintf(", %d lost", s.Lost)
	}
	if s.Wrong > 0 {
		text += fmt.Sprintf(", %d repeated or early", s.Wrong)
	}
	return text
}

// Row is one world's scores.
type Row struct {
	Seed          uint64
	Family, World string
	Client, Loop  Score
}

// farBehind is the multiple of the loop's time past which a user would wish for the loop.
const farBehind = 1.25

// overLoop is the client's time over the loop's.
func (r Row) overLoop() float64 { return r.Client.Ratio / r.Loop.Ratio }

// Summary sums up some rows. Its means of ratios are geometric.
type Summary struct {
	Worlds int
	// Mean and P90 are of the client's ratios, and Refused is its mean share.
	Mean, P90, Refused float64
	// Losing and Wrong count worlds.
	Losing, Wrong int
	// OverLoop is the mean of the client's time over the loop's. Behind is the share of worlds where that is over 1.25,
	// and LoopWins the share where it is over 1.
	OverLoop, Behind, LoopWins float64
	LoopMean, LoopRefused      float64
	LoopLosing                 int
}

// Summarize takes the rows of the families that keep accepts.
func Summarize(rows []Row, keep func(family string) bool) (s Summary) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return !keep(r.Family) })
	if s.Worlds = len(rows); s.Worlds == 0 {
		return s
	}
	share := 1 / float64(s.Worlds)
	ratios := make([]float64, 0, len(rows))
	for _, r := range rows {
		ratios = append(ratios, r.Client.Ratio)
		s.Mean, s.LoopMean = s.Mean+share*math.Log(r.Client.Ratio), s.LoopMean+share*math.Log(r.Loop.Ratio)
		s.Refused, s.LoopRefused = s.Refused+share*r.Client.Refused, s.LoopRefused+share*r.Loop.Refused
		s.Losing, s.LoopLosing, s.Wrong = s.Losing+min(1, r.Client.Lost), s.LoopLosing+min(1, r.Loop.Lost), s.Wrong+min(1, r.Client.Wrong)
		if r.overLoop() > farBehind {
			s.Behind += share
		}
		if r.overLoop() > 1 {
			s.LoopWins += share
		}
	}
	slices.Sort(ratios)
	s.Mean, s.LoopMean, s.P90 = math.Exp(s.Mean), math.Exp(s.LoopMean), ratios[len(ratios)*9/10]
	s.OverLoop = s.Mean / s.LoopMean
	return s
}

// IsJob leaves out the worlds that are not judged by their time over the ideal.
func IsJob(family string) bool { return family != Rivals && family != Bursts && family != Unlimited }

// Only keeps one family.
func Only(family string) func(string) bool { return func(other string) bool { return other == family } }
