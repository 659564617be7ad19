package limit

import "time"

// Allowance is what an endpoint allows each credential, and all the credentials
// of a tenant together. For a tenant, 0 means no limit.
type Allowance struct {
	RequestsPerMinute, Calls, Streams    int
	TenantRequestsPerMinute, TenantCalls int
}

// Spender is who draws on the budgets.
type Spender struct{ Tenant, Credential string }

// Holder says whose budget is used up. It is empty if nobody's is.
type Holder string

// The holders, as people call them.
const (
	Credential Holder = "credential"
	Tenant     Holder = "workspace"
)

// Meter holds an endpoint's callers to its allowance. What one budget refuses
// costs the other nothing, so a credential over its own limit cannot starve its
// tenant. A meter always counts in this process, so that its counts are current
// when Redis fails.
type Meter struct {
	endpoint  string
	allowance Allowance

	credentials, tenants *Budgets
	redis                *Redis
}

// NewMeter returns a meter that, given a Redis, shares its budgets with the
// meters of the same endpoint on other replicas.
func NewMeter(endpoint string, allowance Allowance, redis *Redis) *Meter {
	return &Meter{
		endpoint:    endpoint,
		allowance:   allowance,
		credentials: NewBudgets(allowance.RequestsPerMinute, allowance.Calls, allowance.Streams),
		tenants:     NewBudgets(allowance.TenantRequestsPerMinute, allowance.TenantCalls, 0),
		redis:       redis,
	}
}

// Request counts a request, or says whose budget refuses it and for how long.
func (m *Meter) Request(who Spender, now time.Time) (spent Holder, wait time.Duration) {
	perTenant := m.allowance.TenantRequestsPerMinute
	if m.redis.Reachable() {
		if spent, wait = m.redis.request(m.counters(who, "requests", m.allowance.RequestsPerMinute, perTenant)); spent != "" {
			return spent, wait
		}
	}
	if perTenant > 0 {
		if wait = m.tenants.peek(who.Tenant, now); wait > 0 {
			return Tenant, wait
		}
	}
	if wait = m.credentials.Request(who.Credential, now); wait > 0 {
		return Credential, wait
	}
	if perTenant > 0 {
		if wait = m.tenants.Request(who.Tenant, now); wait > 0 {
			return Tenant, wait
		}
	}
	return "", 0
}

// Slot is room for one piece of work.
type Slot struct {
	who   Spender
	work  Work
	lease *lease // nil without Redis
}

// Begin takes a slot, which End must give back, or says whose are all taken.
func (m *Meter) Begin(who Spender, work Work, now time.Time) (slot Slot, spent Holder) {
	if !m.credentials.Begin(who.Credential, work, now) {
		return Slot{}, Credential
	}
	perTenant := m.tenants.most[work]
	if perTenant > 0 && !m.tenants.Begin(who.Tenant, work, now) {
		m.credentials.End(who.Credential, work, now)
		return Slot{}, Tenant
	}
	slot = Slot{who: who, work: work}
	if m.redis != nil {
		if slot.lease, spent = m.redis.acquire(m.counters(who, workNames[work], m.credentials.most[work], perTenant)); spent != "" {
			m.End(slot, now)
			return Slot{}, spent
		}
	}
	return slot, ""
}

// End gives back a slot. It is free on every replica when End returns.
func (m *Meter) End(slot Slot, now time.Time) {
	if slot.lease != nil {
		m.redis.release(slot.lease)
	}
	if m.tenants.most[slot.work] > 0 {
		m.tenants.End(slot.who.Tenant, slot.work, now)
	}
	m.credentials.End(slot.who.Credential, slot.work, now)
}

// Sweep forgets idle credentials and tenants.
func (m *Meter) Sweep(now time.Time) {
	m.credentials.Sweep(now)
	m.tenants.Sweep(now)
}

var workNames = [kinds]string{Call: "calls", Stream: "streams"}

// counters names the credential's counter in Redis and, if it has a limit, the tenant's.
func (m *Meter) counters(who Spender, what string, perCredential, perTenant int) []counter {
	tenant := keyPrefix + m.endpoint + ":" + what + ":" + who.Tenant
	counters := []counter{{tenant + ":" + who.Credential, perCredential, Credential}}
	if perTenant > 0 {
		counters = append(counters, counter{tenant, perTenant, Tenant})
	}
	return counters
}
