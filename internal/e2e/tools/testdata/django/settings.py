from os import environ

if environ["DRIVER"] == "pymysql":
    import pymysql

    pymysql.install_as_MySQLdb()

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.mysql",
        "HOST": environ["MYSQL_HOST"],
        "PORT": environ["MYSQL_TCP_PORT"],
        "USER": environ["MYSQL_USER"],
        "PASSWORD": environ["MYSQL_PWD"],
        "NAME": environ["MYSQL_DATABASE"],
    }
}

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "bank",
]
SECRET_KEY = "only for tests"
SILENCED_SYSTEM_CHECKS = ["admin.E403", "admin.E408", "admin.E409", "admin.E410"]  # No pages are served.

# Django's errors do not name their statement, so each statement is logged.
DEBUG = True
LOGGING = {
    "version": 1,
    "handlers": {"stdout": {"class": "logging.StreamHandler", "stream": "ext://sys.stdout"}},
    "loggers": {"django.db.backends": {"handlers": ["stdout"], "level": "DEBUG"}},
}
