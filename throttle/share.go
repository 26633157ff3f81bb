package throttle

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
	"github.com/evenpace-go/evenpace/throttle/internal/fleet"
)

// share makes the limiter of a scope that is kept in the Store.
func (t *Transport) share(key, name, host string, limits *limit.Config, wake func()) admit.Limiter {
	return fleet.NewMember(fleet.Config{
		Store: t.config.Store, Key: key, Limits: *limits, Size: t.config.FleetSize, FailClosed: t.config.FailClosed,
		Now: t.gate.Now, Wake: wake,
		Changed: func(err error) {
			if t.config.OnStoreChange != nil {
				t.config.OnStoreChange(StoreChange{Scope: name, Host: host, Err: err})
			}
		},
	})
}
