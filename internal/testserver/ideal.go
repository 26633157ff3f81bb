package testserver

import "time"

// Demand describes a job to Ideal.
type Demand struct {
	Account string
	Calls   int
	// Offered is how many calls become ready each second. Zero means all at once.
	Offered float64
	// Others is how many requests a second another service adds to the account.
	Others float64
}

// Ideal is how long the job would take, starting now, for a client that sees
// the server's counters and has any number of workers. It changes nothing.
func (s *Server) Ideal(job Demand) time.Duration {
	s.mu.Lock()
	counter := s.limiter(job.Account).clone()
	start := time.Now().Add(s.options.Latency / 2)
	s.mu.Unlock()

	done, others := 0, 0
	for elapsed := time.Duration(0); ; elapsed += time.Millisecond {
		now := start.Add(elapsed)
		for float64(others) < job.Others*elapsed.Seconds() && counter.take(now).admitted {
			others++
		}
		ready := job.Calls
		if job.Offered > 0 {
			ready = min(ready, 1+int(job.Offered*elapsed.Seconds()))
		}
		for done < ready && counter.take(now).admitted {
			done++
		}
		if done == job.Calls {
			return elapsed + s.options.Latency
		}
	}
}
