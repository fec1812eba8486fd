from pkgutil import extend_path

__version__ = "2.4.1"
__path__ = extend_path(__path__, __name__)  # The real package's tools, if it is installed.
