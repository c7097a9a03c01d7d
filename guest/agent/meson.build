executable('hfi-sim-agent',
           ['commands.c', 'kernel.c', 'main.c', 'port.c', 'requests.c',
            'settings.c', 'spawn.c'],
           c_args: guest_compile_args,
           link_args: guest_link_args)
executable('hfi-sim-ctl', 'ctl.c',
           c_args: guest_compile_args,
           link_args: guest_link_args)
