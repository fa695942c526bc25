package frontend

// portalSet holds a session's portals by name. The unnamed one, which most statements make and drop, stays out of the map.
type portalSet struct {
	unnamed *portal
	named   map[string]*portal
}

func (s *portalSet) find(name string) *portal {
	if name == "" {
		return s.unnamed
	}
	return s.named[name]
}

func (s *portalSet) add(p *portal) {
	switch {
	case p.name == "":
		s.unnamed = p
	case s.named == nil:
		s.named = map[string]*portal{p.name: p}
	default:
		s.named[p.name] = p
	}
}

func (s *portalSet) remove(name string) {
	if name == "" {
		s.unnamed = nil
	} else {
		delete(s.named, name)
	}
}

func (s *portalSet) count() int {
	if s.unnamed != nil {
		return len(s.named) + 1
	}
	return len(s.named)
}

// all lets portals be removed on the way.
func (s *portalSet) all(yield func(*portal) bool) {
	if s.unnamed != nil && !yield(s.unnamed) || len(s.named) == 0 {
		return
	}
	for _, p := range s.named {
		if !yield(p) {
			return
		}
	}
}
