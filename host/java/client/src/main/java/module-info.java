/** Weir's client for JVM servers. It has no dependencies and no native code. */
module weir.client {
    requires java.net.http;

    exports weir;
}
