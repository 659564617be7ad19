package mcpclient

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// catalog is a tenant's servers at one version. It is never changed.
type catalog struct {
	// load orders this replica's catalogs. Stored versions cannot, since the database may go back.
	load    int64
	servers []*entry // by name
	byID    map[string]*entry
	byName  map[string]*entry
	// bySegment finds a server by what its tools' registry names have between "mcp_" and "__".
	bySegment map[string]*entry
}

// entry is a server with all that hangs from it. Catalogs share it until its version moves.
type entry struct {
	row

	service     *Service
	loadedAt    int64 // the load of its first catalog
	credentials map[Holder]heldCredentials
	tokens      oauthclient.Holders
	grants      map[Holder]grantEntry
	pins        map[string]*pin // by the server's own name for the tool
	registered  map[string]*pin // by registry name
	index       func() *toolIndex
	size        int64

	targets sync.Map // of owner to *link.Target, made on first use
}

// catalog returns the tenant's servers, as of a read that starts now.
func (s *Service) catalog(ctx context.Context, tenantID string) (*catalog, error) {
	latestLoad := s.loads.Load()
	version, err := s.versions.Get(db.Wanted{tenantID})
	if err != nil {
		return nil, err
	}
	if version == nil || version.Number == 0 {
		return &catalog{load: latestLoad}, nil
	}
	return s.catalogs.At(ctx, tenantID, *version)
}

func (s *Service) find(ctx context.Context, tenantID, ref string) (*entry, error) {
	current, err := s.catalog(ctx, tenantID)
	if err != nil {
		return nil, err
	}
	if found := current.byID[spell(ref)]; found != nil {
		return found, nil
	}
	if found := current.byName[spell(ref)]; found != nil {
		return found, nil
	}
	return nil, errNoServer(ref)
}

func (s *Service) refresh(ctx context.Context, tenantID string, held cache.State[*catalog]) (cache.State[*catalog], error) {
	next := &catalog{load: s.loads.Add(1), byID: map[string]*entry{}, byName: map[string]*entry{}, bySegment: map[string]*entry{}}
	var version db.Version
	var size int64
	err := s.db.Snapshot(ctx, func(q db.Querier) (err error) {
		var continues bool
		if version, continues, err = db.ServersCounter.Read(ctx, q, tenantID, held.Version); err != nil {
			return err
		}
		rows, err := s.readRows(ctx, q, visible+`ORDER BY name`, tenantID)
		if err != nil {
			return err
		}
		tokens, err := oauthclient.ReadHolders(ctx, q, tenantID)
		if err != nil {
			return err
		}
		for _, stored := range rows {
			var e *entry
			if held.Copy != nil && continues {
				e = held.Copy.byID[stored.ID]
			}
			if e == nil || e.Version != stored.Version {
				if e, err = s.load(ctx, q, stored, tokens); err != nil {
					return err
				}
				e.loadedAt = next.load
			}
			next.servers, size = append(next.servers, e), size+e.size
			next.byID[e.ID], next.byName[e.Name], next.bySegment[segment(e.Name)] = e, e, e
		}
		return nil
	})
	return cache.State[*catalog]{Copy: next, Version: version, Size: size}, err
}

func (s *Service) load(ctx context.Context, q db.Querier, stored *row, tokens oauthclient.Holders) (e *entry, err error) {
	e = &entry{row: *stored, service: s, tokens: tokens, registered: map[string]*pin{}, size: 4 << 10}
	if e.credentials, err = s.readCredentials(ctx, q, e.ID); err != nil {
		return nil, err
	}
	if e.pins, err = readPins(ctx, q, e.ID); err != nil {
		return nil, err
	}
	for name, pin := range e.pins {
		pin.registryName = RegistryName(e.Name, name)
		e.registered[pin.registryName] = pin
		e.size += 3 * int64(pin.size()) // with its parsed schema
	}
	e.index = sync.OnceValue(func() *toolIndex { return newToolIndex(e.Name, e.pins) })
	e.grants, err = readGrants(ctx, q, e.ID, e.index)
	return e, err
}

// listed returns the tools that the server offers, by name.
func (e *entry) listed() []*pin {
	var pins []*pin
	for _, name := range slices.Sorted(maps.Keys(e.pins)) {
		if e.pins[name].listed {
			pins = append(pins, e.pins[name])
		}
	}
	return pins
}

// tool finds a tool by either of its names, or returns nil.
func (e *entry) tool(name string) *pin {
	if found := e.pins[name]; found != nil {
		return found
	}
	return e.registered[name]
}
