package admit

import "strings"

func set(names string) map[string]bool {
	m := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		m[name] = true
	}
	return m
}

// Forbidden says why no intent may call a function, or gives "". Names are in lower case.
func Forbidden(name string) string {
	switch name {
	case "row_count", "found_rows":
		return "it reads what another intent left on the connection; use expect_rows or the statement's result"
	case "get_lock", "release_lock", "release_all_locks", "is_free_lock", "is_used_lock":
		return "named locks outlive the transaction; lock a row with SELECT … FOR UPDATE"
	case "load_file":
		return "it reads the server's files; pass the contents as an argument"
	case "nextval", "lastval", "setval":
		return "sequences do not roll back; use AUTO_INCREMENT or a counter row"
	case "master_pos_wait", "source_pos_wait", "master_gtid_wait", "wait_for_executed_gtid_set",
		"wait_until_sql_thread_after_gtids":
		return "it waits for replication while holding locks"
	}
	return ""
}

// Volatile reports whether a replay cannot repeat what a built-in function gave.
func Volatile(name string) bool { return volatileFunctions[name] }

// Builtin reports whether the name of a Routine is built into the given kind of server.
func Builtin(name string, mariaDB bool) bool {
	return commonFunctions[name] || mariaDB && mariaDBFunctions[name] || !mariaDB && mySQLFunctions[name]
}

// Tight reports whether a function is built in only if no space comes before its parenthesis.
func Tight(name string) bool { return tightFunctions[name] }

// volatileFunctions give results that depend on the moment, the connection or the server.
var volatileFunctions = set(`connection_id current_role current_user des_decrypt des_encrypt encrypt
	icu_version ps_current_thread_id ps_thread_id random_bytes roles_graphml session_user sys_guid
	sysdate system_user user uuid uuid_short version`)

// tightFunctions are built in only if no space comes before their parenthesis.
var tightFunctions = set(`adddate bit_and bit_or bit_xor cast count cume_dist curdate curtime date_add
	date_sub dense_rank extract first_value group_concat json_arrayagg json_objectagg lag lead max mid min
	now nth_value ntile percent_rank position rank session_user std stddev stddev_pop stddev_samp subdate
	substr substring sum sysdate system_user trim var_pop var_samp variance`)

var commonFunctions = set(`abs acos adddate addtime aes_decrypt aes_encrypt ascii asin atan atan2 avg
	benchmark bin bit_and bit_count bit_length bit_or bit_xor ceil ceiling char char_length character_length
	charset coalesce coercibility collation compress concat concat_ws connection_id conv convert convert_tz
	cos cot count crc32 cume_dist curdate current_date current_role current_time current_timestamp
	current_user curtime database date date_add date_format date_sub datediff day dayname dayofmonth
	dayofweek dayofyear degrees dense_rank elt exp export_set extract extractvalue field find_in_set
	first_value floor format from_base64 from_days from_unixtime geometrycollection get_format greatest
	group_concat hex hour if ifnull inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr interval is_ipv4
	is_ipv4_compat is_ipv4_mapped is_ipv6 isnull json_array json_array_append json_array_insert
	json_arrayagg json_contains json_contains_path json_depth json_extract json_insert json_keys
	json_length json_merge json_merge_patch json_merge_preserve json_object json_objectagg json_overlaps
	json_pretty json_quote json_remove json_replace json_search json_set json_type json_unquote json_valid
	json_value lag last_day last_insert_id last_value lcase lead least left length linestring ln localtime
	localtimestamp locate log log10 log2 lower lpad ltrim make_set makedate maketime max mbrcontains
	mbrdisjoint mbrequals mbrintersects mbroverlaps mbrtouches mbrwithin md5 microsecond mid min minute mod
	month monthname multilinestring multipoint multipolygon name_const now nth_value ntile nullif oct
	octet_length ord percent_rank period_add period_diff pi point polygon position pow power quarter quote
	radians rand random_bytes rank regexp_instr regexp_replace regexp_substr repeat replace reverse right
	round row_number rpad rtrim schema sec_to_time second session_user sha sha1 sha2 sign sin sleep soundex
	space sqrt st_area st_asbinary st_asgeojson st_astext st_aswkb st_aswkt st_buffer st_centroid st_contains
	st_convexhull st_crosses st_difference st_dimension st_disjoint st_distance st_distance_sphere
	st_endpoint st_envelope st_equals st_exteriorring st_geometryfromtext st_geometryfromwkb st_geometryn
	st_geometrytype st_geomfromgeojson st_geomfromtext st_geomfromwkb st_interiorringn st_intersection
	st_intersects st_isclosed st_isempty st_issimple st_length st_linefromtext st_linestringfromtext
	st_numgeometries st_numinteriorrings st_numpoints st_overlaps st_pointfromtext st_pointfromwkb st_pointn
	st_polyfromtext st_polygonfromtext st_srid st_startpoint st_symdifference st_touches st_union st_within
	st_x st_y std stddev stddev_pop stddev_samp str_to_date strcmp subdate substr substring substring_index
	subtime sum sysdate system_user tan time time_format time_to_sec timediff timestamp timestampadd
	timestampdiff to_base64 to_days to_seconds trim truncate ucase uncompress uncompressed_length unhex
	unix_timestamp updatexml upper user utc_date utc_time utc_timestamp uuid uuid_short var_pop var_samp
	variance version week weekday weekofyear weight_string year yearweek`)

var mySQLFunctions = set(`any_value bin_to_uuid format_bytes format_pico_time grouping icu_version is_uuid
	json_schema_valid json_schema_validation_report json_storage_free json_storage_size mbrcoveredby
	mbrcovers ps_current_thread_id ps_thread_id regexp_like roles_graphml st_geohash st_isvalid
	st_latfromgeohash st_latitude st_longfromgeohash st_longitude st_makeenvelope st_pointfromgeohash
	st_simplify st_swapxy st_transform st_validate uuid_to_bin`)

var mariaDBFunctions = set(`add_months chr crc32c des_decrypt des_encrypt encrypt json_compact json_detailed
	json_equals json_exists json_loose json_normalize json_query lengthb natural_sort_key nvl nvl2 sformat
	sys_guid to_char`)
