package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedTokens struct {
	At                 limit.Instant
	Rate, Depth, Level float64
}

func storeTokens(t *limit.Tokens) (s storedTokens) {
	s.At, s.Rate, s.Depth, s.Level = t.Figures()
	return s
}

func (l *loader) tokens(s storedTokens) limit.Tokens {
	l.require(s.Depth > 0 && s.Rate >= 0)
	return limit.NewTokens(s.At, s.Rate, s.Depth, s.Level)
}

type storedPacer struct {
	Tokens      storedTokens
	Burst       float64
	Slack       limit.Seconds
	WantedUntil limit.Instant
}

func storePacer(p *limit.Pacer) storedPacer {
	return storedPacer{Tokens: storeTokens(&p.Tokens), Burst: p.Burst, Slack: p.Slack, WantedUntil: p.WantedUntil}
}

func (l *loader) pacer(s storedPacer) limit.Pacer {
	return limit.Pacer{Tokens: l.tokens(s.Tokens), Burst: s.Burst, Slack: s.Slack, WantedUntil: s.WantedUntil}
}

func storeCeiling(p *limit.Pacer) *storedPacer {
	if p == nil {
		return nil
	}
	return new(storePacer(p))
}

func (l *loader) ceiling(s *storedPacer) *limit.Pacer {
	if s == nil {
		return nil
	}
	return new(l.pacer(*s))
}
