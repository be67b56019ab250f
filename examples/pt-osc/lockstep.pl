# A plugin for pt-online-schema-change: --plugin lockstep.pl, with LOCKSTEP_SHARD set.
# It holds the table while the tool makes its triggers, and from the swap until it has dropped them.
package pt_online_schema_change_plugin;

use strict;
use warnings;

sub new { return bless {}, shift }

sub init {
    my ($self, %args) = @_;
    $self->{shard} = $ENV{LOCKSTEP_SHARD} or die "set LOCKSTEP_SHARD\n";
    $self->{table} = $args{orig_tbl}{tbl};
}

sub tables {
    my ($self, $mode) = @_;
    system('lockstep', 'tables', $mode, '--shard', $self->{shard}, '--reason', 'pt-online-schema-change', '--', $self->{table}) == 0
        or die "lockstep tables $mode failed\n";
}

sub before_create_triggers { shift->tables('hold') }
sub after_create_triggers  { shift->tables('allow') }
sub before_swap_tables     { shift->tables('hold') }
sub before_drop_triggers   { shift->tables('hold') }
sub before_exit            { my $self = shift; $self->tables('allow') if $self->{table} }

1;
