package limit

// Abandon gives up on requests whose outcomes will never be reported.
func (s *Set) Abandon(count int) {
	lost := min(float64(count), s.Traffic.InFlight)
	s.Traffic.InFlight -= lost
	s.Traffic.Doubtful += lost
	s.Traffic.Unread += lost
}

// ForgetHistory drops the evidence that depends on a full count of requests.
func (s *Set) ForgetHistory() {
	for _, q := range s.Quotas {
		if q.Bucket != nil {
			q.Bucket.Marks = nil
		}
	}
}

// RampRate is the ramp's rate, or zero if there is no ramp.
func (s *Set) RampRate() float64 {
	if s.Ramp == nil {
		return 0
	}
	return s.Ramp.rate()
}

// RampContested says whether requests are waiting on the ramp, and how many
// tokens it has left.
func (s *Set) RampContested(now Instant) (left float64, contested bool) {
	if s.Ramp == nil || now >= s.Ramp.WantedUntil || s.Status(now).Rate < s.Ramp.rate() {
		return 0, false
	}
	return s.Ramp.Tokens.level(now), true
}

// SetRampRate moves the ramp, if there is one, to a rate or else its floor.
func (s *Set) SetRampRate(now Instant, perSecond float64) {
	if s.Ramp != nil {
		s.Ramp.advance(now)
		s.Ramp.setRate(now, max(perSecond, s.config.Ramp.Floor))
	}
}
