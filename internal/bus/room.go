package bus

import "syscall"

// Room is how many more bytes the store can take: the least of what the disk
// has and what JetStream allows itself.
func (s *Server) Room() uint64 {
	info, err := s.nats.Jsz(nil)
	if err != nil || info.Disabled {
		return 0
	}
	room := uint64(max(info.Config.MaxStore-int64(info.Store), 0))
	var disk syscall.Statfs_t
	if syscall.Statfs(info.Config.StoreDir, &disk) == nil {
		room = min(room, disk.Bavail*uint64(disk.Bsize))
	}
	return room
}
