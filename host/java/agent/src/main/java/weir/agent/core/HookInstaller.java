package weir.agent.core;

import static net.bytebuddy.matcher.ElementMatchers.isConstructor;
import static net.bytebuddy.matcher.ElementMatchers.isSynthetic;
import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.not;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.ClassFileVersion;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.description.type.TypeDescription;
import net.bytebuddy.dynamic.ClassFileLocator;
import net.bytebuddy.dynamic.VisibilityBridgeStrategy;
import net.bytebuddy.dynamic.scaffold.InstrumentedType;
import net.bytebuddy.dynamic.scaffold.MethodGraph;
import net.bytebuddy.dynamic.scaffold.TypeValidation;
import net.bytebuddy.implementation.Implementation;
import net.bytebuddy.implementation.bytecode.StackManipulation;
import net.bytebuddy.implementation.bytecode.constant.TextConstant;
import net.bytebuddy.implementation.bytecode.member.MethodInvocation;
import net.bytebuddy.matcher.ElementMatcher;
import net.bytebuddy.pool.TypePool;

/**
 * Adds the hooks to the server's classes.
 *
 * <p>It loads those classes itself, before the server starts. So each hook is known to be bound or
 * not from the first report on, and no later class pays for a transformer.
 */
final class HookInstaller implements ClassFileTransformer {
    private final ClassLoader loader = HookInstaller.class.getClassLoader();
    private final ClassFileLocator locator = ClassFileLocator.ForClassLoader.of(loader);

    /** It describes classes from their files, since one that is loaded can no longer be changed. */
    private final TypePool types = TypePool.Default.WithLazyResolution.of(locator);

    /** Set up to change methods and add nothing, which also makes it start sooner. */
    private final ByteBuddy byteBuddy = new ByteBuddy(ClassFileVersion.JAVA_V11)
            .with(TypeValidation.DISABLED)
            .with(MethodGraph.Compiler.ForDeclaredMethods.INSTANCE)
            .with(VisibilityBridgeStrategy.Default.NEVER)
            .with(InstrumentedType.Factory.Default.FROZEN)
            .with(Implementation.Context.Disabled.Factory.INSTANCE);

    private final List<Hook.Site> pending = new ArrayList<>();
    private final Thread installing = Thread.currentThread();

    private HookInstaller() {}

    /** Marks each hook that could not be bound. */
    static void install(List<Hook> hooks, Instrumentation instrumentation) {
        HookInstaller installer = new HookInstaller();
        hooks.forEach(hook -> installer.pending.addAll(hook.sites));
        instrumentation.addTransformer(installer);
        try {
            List.copyOf(installer.pending).forEach(installer::load);
        } finally {
            instrumentation.removeTransformer(installer);
        }
        hooks.forEach(HookInstaller::runChecks);
    }

    @Override
    public byte[] transform(ClassLoader definer, String internalName, Class<?> redefined,
            ProtectionDomain domain, byte[] original) {
        if (Thread.currentThread() != installing || definer != loader || internalName == null) {
            return null;
        }
        String className = internalName.replace('/', '.');
        byte[] bytes = original;
        for (Hook.Site site : List.copyOf(pending)) {
            if (site.className.equals(className)) {
                pending.remove(site);
                try {
                    bytes = advise(site, bytes);
                } catch (Throwable e) {
                    String why = e.getMessage() != null ? e.getMessage() : e.toString();
                    markIncompatible(site.hook, why);
                }
            }
        }
        return bytes == original ? null : bytes;
    }

    private void load(Hook.Site site) {
        try {
            Class.forName(site.className, false, loader);
            if (pending.remove(site)) {
                site.hook.markUnbound("another agent has loaded `" + site.className
                        + "`. Put Weir's `-javaagent` first");
            }
        } catch (ClassNotFoundException | LinkageError e) {
            markIncompatible(site.hook, "the server has no usable class `" + site.className + "`");
        }
    }

    private byte[] advise(Hook.Site site, byte[] bytes) throws NoSuchMethodException {
        TypeDescription type = types.describe(site.className).resolve();
        ElementMatcher.Junction<MethodDescription> method =
                site.method.equals("<init>") ? isConstructor() : named(site.method);
        method = method.and(not(isSynthetic()));
        int found = type.getDeclaredMethods().filter(method).size();
        if (found != 1) {
            throw new NoSuchMethodException("`" + type.getSimpleName() + "` has " + found
                    + " methods named `" + site.method + "`, but the agent expects exactly one");
        }
        StackManipulation recordFault = new StackManipulation.Compound(
                new TextConstant(site.hook.name),
                MethodInvocation.invoke(new MethodDescription.ForLoadedMethod(
                        HookFaults.class.getMethod("onFault", Throwable.class, String.class))));
        Advice advice = Advice.to(types.describe(site.advice.getName()).resolve(), locator)
                .withExceptionHandler(recordFault);
        return byteBuddy.decorate(type, ClassFileLocator.Simple.of(site.className, bytes))
                .visit(advice.on(method))
                .make(types)
                .getBytes();
    }

    private static void runChecks(Hook hook) {
        for (Callable<?> check : hook.checks) {
            try {
                check.call();
            } catch (Exception | LinkageError e) {
                markIncompatible(hook, (e.getCause() != null ? e.getCause() : e).toString());
            }
        }
    }

    private static void markIncompatible(Hook hook, String why) {
        hook.markUnbound(why + ". Upgrade the agent");
    }
}
