package limit

import "time"

// Limits holds an endpoint's limits for each credential, and for all the credentials of a tenant
// together. For a tenant, 0 means no limit.
type Limits struct {
	RequestsPerMinute, Calls, Streams    int
	TenantRequestsPerMinute, TenantCalls int
}

// Subject identifies the credential and the tenant that a request is counted against.
type Subject struct{ Tenant, Credential string }

// Level says which limit was exceeded, the credential's or the tenant's. It is empty if neither was.
type Level string

// The values appear in messages to users.
const (
	Credential Level = "credential"
	Tenant     Level = "workspace"
)

// Meter enforces an endpoint's Limits. A request that one budget refuses is not charged to the
// other, so a credential over its own limit cannot starve its tenant. A Meter counts locally even
// with Redis, so that its counts are current if Redis fails.
type Meter struct {
	endpoint string
	limits   Limits

	credentials, tenants *Budgets
	redis                *Redis
}

// NewMeter returns a Meter. If redis is not nil, it shares its budgets with the same endpoint's
// meters on other replicas.
func NewMeter(endpoint string, limits Limits, redis *Redis) *Meter {
	return &Meter{
		endpoint:    endpoint,
		limits:      limits,
		credentials: NewBudgets(limits.RequestsPerMinute, limits.Calls, limits.Streams),
		tenants:     NewBudgets(limits.TenantRequestsPerMinute, limits.TenantCalls, 0),
		redis:       redis,
	}
}

// CountRequest counts a request. If a limit is exceeded, it returns which one and how long to wait.
func (m *Meter) CountRequest(subject Subject, now time.Time) (exceeded Level, wait time.Duration) {
	perTenant := m.limits.TenantRequestsPerMinute
	if m.redis.Reachable() {
		if exceeded, wait = m.redis.request(m.counters(subject, "requests", m.limits.RequestsPerMinute, perTenant)); exceeded != "" {
			return exceeded, wait
		}
	}
	if perTenant > 0 {
		if wait = m.tenants.peek(subject.Tenant, now); wait > 0 {
			return Tenant, wait
		}
	}
	if wait = m.credentials.CountRequest(subject.Credential, now); wait > 0 {
		return Credential, wait
	}
	if perTenant > 0 {
		if wait = m.tenants.CountRequest(subject.Tenant, now); wait > 0 {
			return Tenant, wait
		}
	}
	return "", 0
}

// Slot is a reservation for one call or stream.
type Slot struct {
	subject Subject
	work    WorkKind
	lease   *lease // nil without Redis
}

// Acquire takes a slot, which the caller must pass to Release. If none is free, it returns which
// limit was reached.
func (m *Meter) Acquire(subject Subject, work WorkKind, now time.Time) (slot Slot, exceeded Level) {
	if !m.credentials.acquire(subject.Credential, work, now) {
		return Slot{}, Credential
	}
	perTenant := m.tenants.maxInFlight[work]
	if perTenant > 0 && !m.tenants.acquire(subject.Tenant, work, now) {
		m.credentials.release(subject.Credential, work, now)
		return Slot{}, Tenant
	}
	slot = Slot{subject: subject, work: work}
	if m.redis != nil {
		if slot.lease, exceeded = m.redis.acquire(m.counters(subject, workNames[work], m.credentials.maxInFlight[work], perTenant)); exceeded != "" {
			m.Release(slot, now)
			return Slot{}, exceeded
		}
	}
	return slot, ""
}

// Release frees a slot. If Redis is reachable, the slot is free on every replica by the time Release returns.
func (m *Meter) Release(slot Slot, now time.Time) {
	if slot.lease != nil {
		m.redis.release(slot.lease)
	}
	if m.tenants.maxInFlight[slot.work] > 0 {
		m.tenants.release(slot.subject.Tenant, slot.work, now)
	}
	m.credentials.release(slot.subject.Credential, slot.work, now)
}

// Sweep removes idle credentials and tenants.
func (m *Meter) Sweep(now time.Time) {
	m.credentials.Sweep(now)
	m.tenants.Sweep(now)
}

var workNames = [numWorkKinds]string{Call: "calls", Stream: "streams"}

// counters returns the credential's Redis counter and, if the tenant has a limit, the tenant's.
func (m *Meter) counters(subject Subject, kind string, perCredential, perTenant int) []counter {
	tenant := keyPrefix + m.endpoint + ":" + kind + ":" + subject.Tenant
	counters := []counter{{tenant + ":" + subject.Credential, perCredential, Credential}}
	if perTenant > 0 {
		counters = append(counters, counter{tenant, perTenant, Tenant})
	}
	return counters
}
